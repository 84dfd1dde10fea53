"""The hierarchy on Overcooked games that people played. Needs the `overcooked` extra.

The games are the training half of the 2019 trials of Carroll, Shah, Ho et al. (NeurIPS 2019;
HumanCompatibleAI/overcooked_ai, MIT). The file has a row for each step, with `layout`, `game`, `step`, `soups`, and for
each cook `x`, `y`, `facing`, `holding` and `action`, as in `x_0`.

All methods get the same data. Steps on which both cooks stand still are left out, and each game is also given with the
cooks exchanged. Cloning alone is the flat network after 500 updates, the best of 500, 1,000 and 3,000. The settings
were chosen on `cramped_room`, with other seeds. Each layout has one start, so no level is unseen.
"""

# We hold no consent form of theirs, and the record says so.
PLAYERS = {
    "name": "participants of Carroll et al. 2019",
    "consent": "Not collected by us. The games are published in HumanCompatibleAI/overcooked_ai (MIT).",
}
