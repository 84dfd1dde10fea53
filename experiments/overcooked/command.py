"""Commands a trained hierarchy through `policy.tell`, and films it.

python -m experiments.overcooked.command --run=runs/overcooked/cramped_room-hierarchy-0
"""

import dataclasses

import jax
import numpy as np
from absl import flags

import hrl_lang
from experiments import launch, tables
from experiments.overcooked import kitchen
from hrl_lang.agents.agent import Agent

ORDERS = ("fetch a plate", "fetch an onion")
_STEPS, _FILMED_STEPS = 12, 120


def fetched(agent: Agent, env: kitchen.Kitchen, order: str, episodes: int) -> dict[str, float]:
    """The share of episodes in which a cook comes to hold a plate, and an onion, within 12 steps of the start."""
    reset, step, held = jax.jit(env.reset), jax.jit(env.step), np.zeros((episodes, 4), bool)
    for seed in range(episodes):
        policy, (state, timestep) = agent.policy(seed), reset(jax.random.key(seed))
        policy.tell(order)
        for _ in range(_STEPS):
            state, timestep = step(state, policy(timestep.observation))
            held[seed] |= np.any(np.asarray(timestep.observation["holding"]), axis=0)
    return {"plate": float(held[:, kitchen.PLATE].mean()), "onion": float(held[:, kitchen.ONION].mean())}


def main(_: list[str]) -> None:
    options = flags.FLAGS
    env = kitchen.make(options.layout)
    agent = hrl_lang.load(options.run, env)
    rows = [{"told": order, **fetched(agent, env, order, options.episodes)} for order in ORDERS]
    tables.write_rows(options.csv, rows)
    print(*rows, sep="\n")
    if options.gif:
        short = dataclasses.replace(agent, world=dataclasses.replace(agent.world, time_limit=_FILMED_STEPS))
        hrl_lang.play(short).save(options.gif)


if __name__ == "__main__":
    flags.DEFINE_string("run", None, "A run of the hierarchy.", required=True)
    flags.DEFINE_enum("layout", kitchen.LAYOUTS[0], kitchen.LAYOUTS, "Its kitchen.")
    flags.DEFINE_integer("episodes", 100, "For each order.", lower_bound=1)
    flags.DEFINE_string("csv", None, "A table to write.")
    flags.DEFINE_string("gif", None, f"A video to write, of the first {_FILMED_STEPS} steps of an episode.")
    launch.run(main)
