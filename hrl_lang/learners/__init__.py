"""Learners. Each is `init`, `act` and `update`, and knows no task."""
