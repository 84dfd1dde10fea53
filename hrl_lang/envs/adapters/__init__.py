"""Adapters for other libraries' environments. Each needs an optional extra."""
