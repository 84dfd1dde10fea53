"""The hierarchy against the flat agent in BabyAI, a world that we did not write.

Both learn from the bot's play of the same 10,000 levels of `BabyAI-PutNextLocalS6N4-v0`, in 2,100 updates, of which 100
add RL. Neither was tuned. The sentences come from the bot's sub-goals, and the low level does not see the mission.
"""
