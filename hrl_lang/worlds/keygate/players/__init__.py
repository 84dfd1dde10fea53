"""The key and gate world's scripted Setter and Solver, their grammar, its rewordings, and the tests of wording."""
