"""Worlds that ship with the library. Each is found by name, through `envs.registry`."""
