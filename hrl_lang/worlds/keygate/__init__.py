"""The 3-D key and gate world."""
