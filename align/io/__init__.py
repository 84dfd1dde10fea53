"""Files: episodes in (`reading` picks the reader), results out (`writing`), and models both ways (`documents`)."""
