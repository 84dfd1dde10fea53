"""Speed and quality, each beside its peer."""
