import random
import re

import pytest

from hrl_lang.language.tokenizer import END, MAX_TOKENS, Tokenizer
from hrl_lang.worlds.keygate.players import patterns, phrasebook
from hrl_lang.worlds.keygate.players.grammar import Intent, phrase


@pytest.fixture(scope="module")
def wordings():
    rng = random.Random(0)
    return {intent: {phrase(intent, "red", None, rng) for _ in range(1000)} for intent in Intent}


@pytest.fixture(scope="module")
def tokenizer(wordings):
    return Tokenizer.fit(sorted(set().union(*wordings.values())), 640)


def test_there_are_hundreds_of_wordings_and_none_is_ambiguous(wordings):
    everything = [text for texts in wordings.values() for text in texts]
    assert len(everything) == len(set(everything)) > 1000
    assert all(text == " ".join(text.lower().split()) and not set(text) & set("(|)") for text in everything)


@pytest.mark.parametrize("text", ["pick up the red key", "zigzag!", "<b>=1+1</b>", "привет", "左へ", "🍎 now", ""])
def test_any_text_can_be_spelled(tokenizer, text):
    assert tokenizer.decode(tokenizer.encode([text])[0]) == text


def test_case_and_spacing_do_not_matter(tokenizer):
    plain, shouted = tokenizer.encode(["turn left", "  TURN\tLeft "])
    assert plain.tolist() == shouted.tolist()
    assert plain[1] != END and plain[2] == END


def test_a_long_sentence_is_cut_and_counted(tokenizer):
    assert tokenizer.decode(tokenizer.encode(["left " * 30])[0]) == " ".join(["left"] * MAX_TOKENS)
    assert sum(not tokenizer.fits(text) for text in ["left " * 25, "left " * 24]) == 1


def test_a_tiny_corpus_is_enough():
    tokenizer = Tokenizer.fit(["go"], 640)
    assert Tokenizer(tokenizer.model).decode(tokenizer.encode(["stop"])[0]) == "stop"


def test_new_words_get_tokens_and_old_tokens_keep_their_numbers(tokenizer):
    extended = Tokenizer.fit(["gira a la izquierda", "左へ"] * 3, 700, tokenizer)
    assert (tokenizer.encode(["izquierda"]) != END).sum() > 4 and (extended.encode(["izquierda"]) != END).sum() == 1
    assert extended.encode(["pick up the red key"]).tolist() == tokenizer.encode(["pick up the red key"]).tolist()
    assert Tokenizer.fit(["gira"], tokenizer.size, tokenizer).size == tokenizer.size


def test_more_letters_than_tokens_are_spelled_in_bytes():
    text = "".join(map(chr, range(0x4E00, 0x4E00 + 1000)))
    tokenizer = Tokenizer.fit([text[start : start + 5] for start in range(0, 1000, 5)], 320)
    assert tokenizer.size <= 320 and tokenizer.decode(tokenizer.encode([text[-7:]])[0]) == text[-7:]


def test_a_pattern_spells_all_its_sentences_and_no_others():
    rng = random.Random(0)
    spelled = {patterns.spell("go (far|) SIDE(ward|)|stop", rng, {"SIDE": "left|right"}) for _ in range(300)}
    ways = ["left", "right", "leftward", "rightward"]
    assert spelled == {"stop", *(f"go {way}" for way in ways), *(f"go far {way}" for way in ways)}


def test_rewordings_are_varied_and_leave_no_pattern_unspelled(monkeypatch):
    pairs = list(phrasebook.pairs(20000, random.Random(0), drilled=True))
    assert len({reworded for _, reworded in pairs}) > 18000
    assert not [text for _, text in pairs if re.search(r"[A-Z(|{\0]", text)]
    monkeypatch.setattr(phrasebook, "_CORRECTED_SHARE", 0)  # A false start names another colour.
    pairs = list(phrasebook.pairs(20000, random.Random(0), drilled=True))
    assert not [(plain, text) for plain, text in pairs if " red " in plain and re.search(r"\b(blue|navy)\b", text)]
