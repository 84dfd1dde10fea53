"""Adds the noise of human typing to a sentence: typos, hesitations and punctuation."""

import random
import string

_KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_PLACES = {letter: (row, column) for row, keys in enumerate(_KEYBOARD) for column, letter in enumerate(keys)}
_NEIGHBOURS = {
    letter: [other for other, (r, c) in _PLACES.items() if other != letter and max(abs(r - row), abs(c - column)) < 2]
    for letter, (row, column) in _PLACES.items()
}
_SOUNDALIKES = {"right": ["rite", "write"], "forward": ["foward", "foreward"], "to": ["too", "2"], "you": ["u", "ya"]}
_HESITATIONS = ["uh", "um", "er", "erm", "like", "just", "you know", "kind of", "sort of", "please", "..."]
_ENDINGS = ["", "", "", "", "", "", ".", ".", "!", "?", "!!", "!!!", "...", " :)"]
_ONSETS = [*"bcdfghjklmnprstvw", "", "bl", "br", "ch", "cl", "cr", "fl", "gr", "pl", "pr", "sc", "sh", "sl", "st", "th"]
_VOWELS = [*"aeiouaeio", "ai", "ea", "ee", "oo", "ou"]
_CODAS = [*"bdgklmnprstxy", "", "", "", "", "ck", "ll", "nd", "ng", "nt", "sh", "st"]
_SUFFIXES = ["", "", "", "", "", "e", "s", "ed", "er", "ly", "ing", "le", "tion"]


def garble(sentence: str, rng: random.Random) -> str:
    """The sentence as someone in a hurry might give it. Case is left alone, since the tokenizer folds it."""
    carelessness = rng.choice([0, 0.05, 0.3])
    text = ""
    for word in sentence.split():
        if (draw := rng.random()) < 0.03:
            text += (word if draw < 0.005 else made_up_word(rng) if draw < 0.012 else rng.choice(_HESITATIONS)) + " "
        text += _mistype(word, rng) if rng.random() < carelessness else word
        text += "" if rng.random() < carelessness / 10 else rng.choice(",.-") + " " if rng.random() < 0.02 else " "
    return text.strip() + rng.choice(_ENDINGS)


def made_up_word(rng: random.Random) -> str:
    syllables = (rng.choice(_ONSETS) + rng.choice(_VOWELS) + rng.choice(_CODAS) for _ in range(rng.choice([1, 1, 2])))
    return "".join(syllables) + rng.choice(_SUFFIXES)


def _mistype(word: str, rng: random.Random) -> str:
    if word in _SOUNDALIKES and rng.random() < 0.15:
        return rng.choice(_SOUNDALIKES[word])
    if len(word) < 3 or not word.isalpha():
        return word
    at = rng.randrange(len(word))
    before, letter, after = word[:at], word[at], word[at + 1 :]
    near = rng.choice(_NEIGHBOURS.get(letter, string.ascii_lowercase))
    swapped = before + after[:1] + letter + after[1:]
    slips = (before + slip + after for slip in ("", "", near, letter + near, letter * rng.choice([2, 2, 4])))
    return rng.choice([swapped, swapped, *slips])
