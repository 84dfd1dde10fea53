"""Craftax-Classic's diamond, as a task for `experiments.subgoals.run`. `docs/results-subgoals.md` describes it."""
