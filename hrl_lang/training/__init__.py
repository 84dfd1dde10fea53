"""Losses, the learner, presets, checkpoints, metrics, and whole runs."""
