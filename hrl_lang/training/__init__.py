"""Training runs: their settings, stages, training loop, checkpoints and metrics."""
