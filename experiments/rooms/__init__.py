"""The grid-world comparison of Align-RUDDER with four baselines."""
