"""Align-RUDDER's Minecraft pipeline, on Craftax-Classic. `docs/results-diamond.md` describes it."""
