"""Orders each step of a trained agent's plan from the start of an episode, and sees whether it stops there."""

from pathlib import Path

from absl import flags

import hrl_lang
from experiments import launch, tables
from experiments.robots import tasks
from hrl_lang.agents import rollout
from hrl_lang.demos.recorder import Recorder
from hrl_lang.goals.agent import PlanAgent

COLUMNS = "env", "step", "episodes", "reached", "stopped", "still_holds"
_AFTERWARDS, _UNSEEN_GOALS = 30, 1000


def trial(agent: PlanAgent, step: int, level: int) -> tuple[bool, bool, bool]:
    """Whether it is reached; whether then no step that comes after it is; and whether its goal still holds."""
    task = agent.world.tasks[0]
    episode = Recorder(agent.world, task, key := rollout.level_keys(agent.world, task, 0, level, 1)[0])
    policy, waited = agent.interactive(episode.env, key), 0
    policy.tell(agent.subgoals[step])
    while waited < _AFTERWARDS and not episode.outcome.last:
        episode.step(policy.act(episode.observation))
        waited += not policy.status.doing
    end = policy.progress_at(episode.observation)
    if agent.steps.goals[step].reading.source == "success":
        return (episode.success,) * 3
    reached, went_on = end.happened[step], end.happened[agent.steps.before[:, step].any(axis=0)].any()
    return reached, reached and not went_on, reached and end.levels[step] >= agent.steps.goals[step].target


def main(_: list[str]) -> None:
    given = flags.FLAGS
    agent = hrl_lang.load(
        given.run, tasks.environment(given.env, _UNSEEN_GOALS) if given.env in tasks.NAMES else given.env
    )
    assert isinstance(agent, PlanAgent)
    rows = []
    for step, sentence in enumerate(agent.subgoals):
        counts = map(sum, zip(*(trial(agent, step, level) for level in range(given.episodes)), strict=True))
        rows.append(dict(zip(COLUMNS[1:], [sentence, given.episodes, *map(int, counts)], strict=True)))
        print(rows[-1], flush=True)
    tables.replace_rows(Path(given.csv), {"env": given.env.rpartition(":")[2]}, rows, COLUMNS)


if __name__ == "__main__":
    flags.DEFINE_string("run", None, "A run with a plan.", required=True)
    flags.DEFINE_string(
        "env", None, "One of the robots' tasks, or an environment as for `hrl-lang train`.", required=True
    )
    flags.DEFINE_integer("episodes", 20, "For each step.", lower_bound=1)
    flags.DEFINE_string("csv", str(launch.RESULTS / "commanded.csv"), "The table.")
    launch.run(main)
