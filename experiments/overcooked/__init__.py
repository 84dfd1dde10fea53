"""The hierarchy on Overcooked games that people played. Needs the `overcooked` extra."""
