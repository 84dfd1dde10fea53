import random

import pytest

from hrl_lang.language.grammar import Intent, phrase
from hrl_lang.language.tokenizer import END, MAX_TOKENS, Tokenizer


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
    assert tokenizer.count_too_long(["left " * 25, "left " * 24]) == 1


def test_a_tiny_corpus_is_enough():
    tokenizer = Tokenizer.fit(["go"], 640)
    assert Tokenizer(tokenizer.model).decode(tokenizer.encode(["stop"])[0]) == "stop"
