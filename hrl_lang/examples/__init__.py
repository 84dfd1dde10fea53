"""Small tasks to try the library on, and to copy from."""
