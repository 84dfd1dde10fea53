"""The `hrl-lang` command."""
