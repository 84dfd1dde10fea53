"""The hierarchy on Overcooked games that people played. Needs the `overcooked` extra."""

# We hold no consent form of theirs, and the record says so.
PLAYERS = {
    "name": "participants of Carroll et al. 2019",
    "consent": "Not collected by us. The games are published in HumanCompatibleAI/overcooked_ai (MIT).",
}
