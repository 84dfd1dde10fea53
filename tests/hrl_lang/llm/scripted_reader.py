"""A scripted speaker that has only the text. What it solves, the descriptions are enough to solve.

Run this file to measure it.
"""

import re

from hrl_lang import llm


def scripted(history):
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


if __name__ == "__main__":
    result = llm.play(scripted, episodes=100, seed=0)
    print(result.table(), result.successes, sep="\n")
