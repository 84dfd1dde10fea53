"""How much the default reward of `RedistributeReward` helps learners that know nothing of it.

Q-learning has rate 0.5, discount 0.95 and 10% random actions in every task, and a trial stops at 3,000 episodes. Each
seed has five scripted demonstrations with 20% random actions. The wrapper's factor of 20 was chosen on DoorKey 6x6 with
PPO and seeds 100 and 101.
"""
