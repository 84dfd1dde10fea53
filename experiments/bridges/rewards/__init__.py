"""How much the default reward of `RedistributeReward` helps learners that know nothing of it."""
