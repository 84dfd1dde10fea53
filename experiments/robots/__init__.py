"""Robots in simulators that other people wrote, learned from ten demonstrations."""
