"""The files that people keep robots' demonstrations in: LeRobot, robomimic and ManiSkill."""
