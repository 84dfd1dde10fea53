"""Brax's own PPO on one of the tasks: a flat baseline that shares no learning code with this project.

python -m experiments.bridges.brax_ppo [--task=KeyChoice] [--steps=N] [--seed=N] [--csv=FILE]
"""

import functools
from typing import Any

from absl import flags

from experiments import launch
from experiments.tables import write_rows
from hrl_lang import envs
from hrl_lang.worlds.keygate.options import TIME_LIMIT

_TASK = flags.DEFINE_enum("task", "KeyChoice", [*envs.TASKS, *envs.rooms.TASKS], "What to train on.")
_STEPS = flags.DEFINE_integer("steps", 1_000_000, "Steps of the world, at least.", lower_bound=1)
_ENVS = flags.DEFINE_integer("envs", 256, "Parallel environments.", lower_bound=1)
_EVALUATIONS = flags.DEFINE_integer("evaluations", 5, "How many; the first is before training.", lower_bound=2)
_EPISODES = flags.DEFINE_integer("episodes", 256, "New levels in each evaluation.", lower_bound=1)
_SEED = flags.DEFINE_integer("seed", 0, "The seed of the weights and the levels.")
_CSV = flags.DEFINE_string("csv", None, "A file for the evaluations.")
_MINIBATCHES, _HIDDEN = 4, (128, 128)


def main(_: list[str]) -> None:
    from hrl_lang.envs.adapters import brax  # Slow, so not for --help.

    brax.register()
    from brax.envs import get_environment
    from brax.training.agents.ppo import networks

    options = {"observation": "objects"} if _TASK.value in envs.TASKS else {}
    rows: list[dict[str, object]] = []

    def report(steps: int, metrics: dict[str, Any]) -> None:
        mean_return = float(metrics["eval/episode_reward"])  # In the key and gate tasks, the share of successes.
        print(f"{steps:>12,} steps: a mean return of {mean_return:.3f} in {_EPISODES.value} episodes", flush=True)
        case = {"task": _TASK.value, "seed": _SEED.value, "steps": steps}
        rows.append(case | {"episodes": _EPISODES.value, "mean_return": mean_return})
        write_rows(_CSV.value, rows)

    brax.train_ppo(
        get_environment(_TASK.value, **options),
        num_timesteps=_STEPS.value,
        episode_length=TIME_LIMIT,
        num_envs=_ENVS.value,
        batch_size=_ENVS.value,
        num_minibatches=_MINIBATCHES,
        unroll_length=16,
        learning_rate=3e-4,
        entropy_cost=1e-2,
        discounting=0.99,
        network_factory=functools.partial(
            networks.make_ppo_networks, policy_hidden_layer_sizes=_HIDDEN, value_hidden_layer_sizes=_HIDDEN
        ),
        num_evals=_EVALUATIONS.value,
        num_eval_envs=_EPISODES.value,
        seed=_SEED.value,
        progress_fn=report,
    )


if __name__ == "__main__":
    launch.run(main)
