"""The `subgoals` preset beside cloning and flat RL, on our crafting worlds and on others' environments."""
