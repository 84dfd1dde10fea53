"""A task that pays for the events of the `subgoals` preset: by the paper's profile, or by a plan."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PyTree

import align
from hrl_lang import trees
from hrl_lang.demos.demonstrations import Demonstrations
from hrl_lang.envs import Environment
from hrl_lang.envs.redistribution import RedistributeReward
from hrl_lang.goals import find, play
from hrl_lang.goals.goals import Goals


def paying(env: Environment, demos: Demonstrations, profile: bool) -> RedistributeReward:
    """Both rewards come on top of the task's own, with no correction."""
    plan = find.find(demos, env)[0]
    firsts = {goal.event: goal for goal in reversed(plan.goals) if not goal.reading.is_momentary}
    goals = Goals(env, tuple(reversed(firsts.values())))

    def risen(before: PyTree, after: PyTree) -> Int[Array, ""]:
        rises = goals.levels(None, after) > goals.levels(None, before)
        return jnp.where(rises.any(), rises.argmax(), -1)

    seen = play.observed(demos, env)
    steps = np.asarray(jax.jit(jax.vmap(risen))(trees.index(seen, slice(-1)), trees.index(seen, slice(1, None))))
    episodes = [steps[start : end - 1] for start, end in itertools.pairwise(demos.starts)]
    model = align.fit([[goals.names[at] for at in episode if at >= 0] for episode in episodes], progress=False)
    ids = np.append(model.encode(goals.names), -1)
    return RedistributeReward(env, model, lambda *step: jnp.asarray(ids)[risen(*step)], False, profile=profile)
