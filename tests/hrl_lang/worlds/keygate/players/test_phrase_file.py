import pytest

from hrl_lang import InputError
from hrl_lang.worlds.keygate.players import phrase_file

LABELS = ("turn_left", "drop", "pick_up")
CLEAN = "label\ttext\nturn_left\tà gauche, s'il te plaît\npick_up\tgrab {object}\n"
ROWS = [("turn_left", "à gauche, s'il te plaît"), ("pick_up", "grab {object}")]


def read(tmp_path, content):
    (tmp_path / "phrases.tsv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return phrase_file.read(tmp_path / "phrases.tsv", LABELS)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("grab ", "grab\u00a0"),
        CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace("label\ttext", " Label \tTEXT\tspeaker").replace("turn_left", "Turn left"),
        CLEAN.replace("\t", ";"),
        CLEAN.replace("\t", ",").replace("à", '"à').replace("plaît", 'plaît"'),
        CLEAN.removeprefix("label\ttext\n"),
        "My study\n\t\n" + CLEAN,
        CLEAN.replace("pick_up", "label\ttext\npick_up"),
        "text\tlabel\nà gauche, s'il te plaît\tturn_left\ngrab {object}\tpick_up",
    ],
)
def test_a_file_reads_alike_however_it_was_saved(tmp_path, content):
    assert read(tmp_path, content) == ROWS


def test_a_stray_quote_swallows_no_rows(tmp_path):
    rows = read(tmp_path, 'label\ttext\ndrop\t"drop it\ndrop\t"now" I said\ndrop\tdown 6"\n')
    assert [row.text for row in rows] == ['"drop it', '"now" I said', 'down 6"']


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no header"),
        ("kind\twords\ndrop\tdrop it", "no header"),
        ("label\ttext\n", "no phrases"),
        (CLEAN + "turn_lfet\tleft", "line 4: Unknown label 'turn_lfet' .did you mean 'turn_left'"),
        (CLEAN + "drop", "line 4: the text is empty"),
        (CLEAN + "drop\tdrop\tit", "line 4: there are more cells"),
        (CLEAN + "pick_up\tgrab it", "line 4: a pick_up phrase must say which key"),
        (b"PK\3\4" + b"zip" * 50 + b"\0", r"not a text file; save it as TSV\.$"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)
