"""Files: episodes in (`reading` picks the reader), results out (`writing`), and the model both ways (`stored`)."""
