"""File formats for robot demonstrations: LeRobot, robomimic and ManiSkill."""
