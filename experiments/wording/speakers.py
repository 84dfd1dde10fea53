"""A language model as the high level, and a script that has only the same text.

python -m experiments.wording.speakers --csv=experiments/results/speakers.csv
"""

import re
from pathlib import Path

from absl import flags

from experiments import launch, tables
from hrl_lang import llm


def scripted(history: llm.History) -> str:
    """What this solves, the descriptions are enough to solve."""
    now, so_far = history.views[-1], "\n".join(history.views)
    held = re.findall(r"Holding: (nothing|\w+(?= \w+ key))", so_far)[-1]
    sensors = dict(re.findall(r"In view, (left|right) bay: .*?(\w+)(?<!the) sensor", so_far))
    if bay := re.match(r"Place: (left|right) bay", now):
        colour = sensors.get(bay[1], "")
        if "open gate" in so_far or re.search(rf"{colour} \w+ key on the sensor", now):
            return "eat the apple"
        return f"pick up the {colour} key" if held == "nothing" else "put it on the sensor"

    apples = sorted(set(re.findall(r"In view, (left|right) bay: .*apple", so_far)))
    keys = set(re.findall(r"(\w+) (?:cube|ball|cylinder) key", so_far))
    for side in apples:
        if sensors.get(side) in keys:
            if held == sensors[side]:
                return f"jump down on the {side}"
            return f"pick up the {sensors[side]} key" if held == "nothing" else "drop it"
    return "look around" if apples and all(side in sensors for side in apples) else "go to the ledge"


def main(_: list[str]) -> None:
    given = flags.FLAGS
    result = llm.play(llm.HuggingFace(given.model) if given.model else scripted, given.episodes, seed=given.seed)
    owner = {"speaker": given.model or "scripted", "seed": given.seed}
    rows = [{"task": task, "levels": given.episodes, "solved": solved} for task, solved in result.successes.items()]
    tables.replace_rows(Path(given.csv), owner, rows, (*owner, *rows[0]))
    print(result.table())


if __name__ == "__main__":
    flags.DEFINE_string("model", None, "A name on the Hugging Face Hub, or a folder. Without it, the script speaks.")
    flags.DEFINE_integer("episodes", 100, "Levels of each task.", lower_bound=1)
    flags.DEFINE_integer("seed", 0, "Of the levels.")
    flags.DEFINE_string("csv", "speakers.csv", "The table to add the rows to.")
    launch.run(main)
