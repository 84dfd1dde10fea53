"""Episodes that untuned Q-learning needs with the delayed reward, and with the wrapper's defaults.

python -m experiments.bridges.rewards --csv=experiments/results/rewards.csv
"""

import gymnasium
from absl import flags

import align
from align.gymnasium import RedistributeReward
from experiments import launch
from experiments.bridges.rewards import tasks
from experiments.bridges.rewards.learner import DISCOUNT, episodes_to_learn
from experiments.tables import write_rows

_TASKS = flags.DEFINE_multi_enum("task", list(tasks.NAMES), tasks.NAMES, "What to run. May be repeated.")
_DEMOS = flags.DEFINE_integer("demos", 5, "Scripted demonstrations, new for each seed.", lower_bound=1)
_SEEDS = flags.DEFINE_integer("seeds", 5, "Trials of each reward.", lower_bound=1)
_FIRST_SEED = flags.DEFINE_integer("first_seed", 0, "The first trial's seed.", lower_bound=0)
_MAX_EPISODES = flags.DEFINE_integer("max_episodes", 3000, "Where a trial is given up.", lower_bound=1)
_CSV = flags.DEFINE_string("csv", None, "A file for every trial.")


def main(_: list[str]) -> None:
    rows: list[dict[str, object]] = []
    for name in _TASKS.value:
        task = tasks.make(name)
        for seed in range(_FIRST_SEED.value, _FIRST_SEED.value + _SEEDS.value):
            demos, returns = tasks.demonstrate(task, _DEMOS.value, seed)
            plan, model = align.fit_plan(demos), align.fit(demos, returns, progress=False)
            arms: dict[str, gymnasium.Env] = {
                "late": task.env,
                "plan": RedistributeReward(task.env, plan, task.event),
                "plan_discounted": RedistributeReward(task.env, plan, task.event, discount=DISCOUNT),
                "model": RedistributeReward(task.env, model, task.event),
            }
            needed = {arm: episodes_to_learn(env, seed, _MAX_EPISODES.value) for arm, env in arms.items()}
            print(f"{name}, seed {seed}: {needed}; steps {plan.steps}, undoes {plan.undoes}", flush=True)
            for arm, (episodes, wins) in needed.items():
                solved = int(episodes < _MAX_EPISODES.value)
                case = {"task": name, "reward": arm, "seed": seed}
                rows.append(case | {"episodes": episodes, "solved": solved, "wins": wins})
            write_rows(_CSV.value, rows)


if __name__ == "__main__":
    launch.run(main)
