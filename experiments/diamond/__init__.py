"""Craftax-Classic's diamond, as a task for `experiments.subgoals.run`.

The first diamond pays 1 and ends the episode, and so do death and 1,000 steps, which pay nothing. The task is far
easier than MineRL's ObtainDiamond, so the rates cannot be compared. The script gathers in a fixed order, which makes
the plan cleaner than people's play would. The agent keeps no map, and no demonstration shows it how to eat, drink or
sleep.
"""
