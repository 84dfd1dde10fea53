"""Facts about English commands that a sentence model gets wrong: which verbs agree, and which words are opposites."""


def _sets(*lines: str) -> tuple[frozenset[str], ...]:
    return tuple(frozenset(word.replace("_", " ") for word in line.split()) for line in lines)


# Sets of synonyms. A word may have several meanings.
VERBS = _sets(
    "get fetch take grab grasp collect gather obtain acquire retrieve pick pick_up find seize",
    "lift raise hoist elevate pick pick_up",
    "grip grab grasp clasp seize",
    "lower put_down set_down",
    "drop release discard ditch let_go put_down set_down",
    "put place store stow insert deposit",
    "bring carry move deliver take put place",
    "go walk head run drive navigate approach reach move",
    "push shove nudge slide sweep",
    "move shift slide",
    "turn rotate spin twist",
    "turn switch toggle",
    "press push hit tap",
    "make craft build create produce prepare",
    "close shut",
    "open unlock",
    "clear remove",
    "finish complete solve",
    "increase raise boost",
    "decrease lower reduce",
)
NOUNS = _sets("block cube brick", "target goal destination", "hand arm gripper", "gripper claw fingers")
# A verb of the first set is a way to do, or a part of, the action of the second: to bake a cake is to get one.
WAYS = tuple(
    _sets(*pair)
    for pair in [
        ("make craft build create produce prepare bake cook brew forge mine chop dig harvest catch buy bring", "get"),
        ("get take grab grasp retrieve", "lift"),
        ("push pull", "move"),
        ("move", "push"),
        ("pull", "open"),
        ("push", "close"),
    ]
)
(UNDOING,) = _sets("undo remove destroy break smash burn spill throw toss dump lose waste return drop discard release")
ALL_VERBS = frozenset[str]().union(*(ways | ends for ways, ends in WAYS), *VERBS, UNDOING)
# Other ways to say the sentences that a plan often has.
REWORDINGS = {
    r"bring the (?:hand|palm|gripper|arm) to the (.+)": r"reach \1",
    r"close the (?:gripper|claw|fingers)": "grip object",
    r"open the (?:gripper|claw|fingers)": "release object",
    r"get (.*?) ?(\w{3,}ed)": r"\2 \1",  # A flag is often named for its action, as in "get door locked".
    r"un(?!do)(\w+) (.+)": r"remove \1 \2",
}
LETTING_GO = ("let go",), ("release",)
GENERAL_NOUNS = frozenset(["object", "thing", "item"])
# Words of one set rule each other out.
RIVALS = _sets(
    "left right",
    "up down upward downward",
    "on off",
    "in out",
    "into out",
    "forward backward",
    "north south east west",
    "open close",
    "open shut",
    "red green blue yellow orange purple pink black white grey brown",
)
FILLERS, NEGATIONS, CONDITIONS, QUESTION_WORDS, AUXILIARIES, SUBJECTS, STOPS = _sets(
    "a an the some my your our that this these those it its them there here to of for from with at toward towards and "
    "please kindly now just me us uh um er ok okay hey first next finally also too then again try "
    "remember all each another",
    "not no never nor neither none nothing without avoid refrain cannot dont doesnt wont cant shouldnt "
    "mustnt stop quit cease halt cancel abort skip forget ignore except instead rather alone keep stay away "
    "prevent forbidden refuse rid zero but",
    "if unless when whenever until while once later tomorrow maybe or pretend imagine",
    "what which who whose whom where why how whether",
    "is are was were am be been do does did has have had can could will would shall should may might must",
    "i you we he she they someone somebody nobody everyone",
    "stop halt freeze wait pause enough cancel abort",
)
(TOWARD,) = _sets("to toward towards on onto in into inside at near over above by beside against")
_COUNTING = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
NUMBERS = dict(zip(_COUNTING.split(), range(1, 17), strict=True)) | {"both": 2, "couple": 2, "dozen": 12, "twenty": 20}
ORDINALS = {"second": 2, "third": 3, "fourth": 4, "fifth": 5, "sixth": 6, "seventh": 7, "eighth": 8, "ninth": 9}
