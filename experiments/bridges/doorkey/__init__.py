"""Tuned Q-learning on MiniGrid's DoorKey, with and without a profile's reward.

Both arms searched the same 12 settings on other seeds. The size of the grid, and leaving the correction out, were also
chosen on other seeds. MiniGrid pays less for a slow success, so the correction can make the step onto the goal a
penalty, which this learner then avoids.
"""
