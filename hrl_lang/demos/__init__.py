"""Demonstrations: the stored format, the scripted players, and batches for cloning."""
