import gzip
import io
import json

import numpy as np
import pytest

import align
from align import Episode
from align.io import boundaries
from align.io.matrices import read_matrix
from align.io.numbers import numbers
from align.plumbing.cells import guard_cell, unguard_cell

LOG = "episode,step,event,reward\na,1,open,0\na,2,café,0.25\na,10,close,1.5\nb,1,open,0\nb,2,close,-2\n"
HEADER, *ROWS = LOG.splitlines()
CELLS = [row.split(",") for row in ROWS]
EPISODES = [Episode("a", ["open", "café", "close"], 1.75), Episode("b", ["open", "close"], -2)]
JSONL = (
    '{"episode": "a", "events": ["open", "café", "close"], "return": 1.75}\n'
    '{"episode": "b", "events": ["open", "close"], "return": -2}\n'
)
SAME = {
    "clean.csv": LOG,
    "bom.csv": LOG.encode("utf-8-sig"),
    "crlf.csv": LOG.replace("\n", "\r\n"),
    "cr.csv": LOG.replace("\n", "\r"),
    "utf16.txt": LOG.replace(",", "\t").encode("utf-16"),
    "utf16be.csv": LOG.encode("utf-16-be"),
    "semicolons.csv": LOG.replace(",", ";").replace(".", ","),
    "spaces.csv": LOG.replace(HEADER, " Episode , STEP,Event ,Reward").replace(",open", ', "open" '),
    "blank_rows.csv": "\n" + LOG.replace("\n", "\n,,,\n\n"),
    "shuffled.csv": "\n".join([HEADER, *(ROWS[index] for index in (2, 4, 0, 3, 1))]),
    "blank_rewards.csv": LOG.replace(",0\n", ",\n"),
    "correction.csv": LOG.replace("close,-2", "close,1\nb,3,,-3"),
    "returns.csv": "episode,event,return\na,open,\nb,open,-2\na,café,\nb,close,-2\na,close,1.75\n",
    "times.csv": LOG.replace(",1,", ",2024-01-01 10:00+02:00,")
    .replace(",2,", ",2024-01-01T09:00Z,")
    .replace(",10,", ",2024/01/02,"),
    "log.csv.gz": gzip.compress(LOG.encode()),
    "brackets.csv": LOG.replace("-2", "(2)"),
    "rewards.csv": LOG.replace("reward", "Rewards"),
    "decomposed.csv": LOG.replace("\u00e9", "e\u0301"),
    "decomposed.jsonl": JSONL.replace("\u00e9", "e\\u0301"),
    "columns.json": json.dumps(dict(zip(HEADER.split(","), zip(*CELLS, strict=True), strict=True))),
    "one_line.json": json.dumps([dict(zip(HEADER.split(","), cells, strict=True)) for cells in CELLS]),
    "lists.jsonl": JSONL.replace('"events"', '"activity"'),
    "clean.jsonl": JSONL,
    "utf16.jsonl": JSONL.replace("\n", "\r\n\r\n").encode("utf-16"),
    "reward.jsonl": JSONL.replace('"return": 1.75', '"rewards": [0, 0.25, 1.5]').replace("return", "reward"),
    "nanoseconds.csv": "\n".join([HEADER, *ROWS[2::-1], *ROWS[3:]])
    .replace("a,1,", "a,1700000000000000001,")
    .replace("a,2,", "a,1700000000000000002,")
    .replace("a,10,", "a,1700000000000000010,"),
    "western.csv": LOG.encode("cp1252"),
    "array.json": "[\n" + JSONL.replace("}\n{", "},\n{").replace(", ", ",\n ") + "]",
    "rows.jsonl": "\n".join(
        '{{"episode": "{}", "step": {}, "event": "{}", "reward": {}}}'.format(*row.split(",")) for row in ROWS
    ),
}
NOTED = {
    "above the header": 'Export of "tickets, March\n\n' + LOG,
    "repeat of the header": LOG.replace("b,1", f"{HEADER}\nb,1"),
    "line 7: skipped a total": LOG + "Total,,,-0.25\n",
    "of 2 in all": LOG.replace("b,1", "Subtotal,,3,1.75\nb,1") + ",,Grand total,-0.25\n",
    "a total or": LOG + "Yhteensä,,,-0.25\n",
    "or a comment": LOG + "# 5 rows\n# Exported by Ann, 3 May, at noon\n",
    "line 2: skipped a row of units": LOG.replace(HEADER, f"{HEADER}\nunits,,,"),
    "a row of units": LOG.replace(HEADER, f"{HEADER}\n[id],[s],[name],[EUR]"),
    "row of units": LOG.replace(HEADER, f"{HEADER}\n,s,,EUR\n---,---,---,---"),
    "step 1 twice": LOG.replace("a,2", "a,1"),
}
REFUSED = [
    ("log.csv", "", "is empty"),
    ("log.csv", HEADER, "no episodes"),
    ("log.csv", "ticket,status\n1,a\n", "--episode_column"),
    ("log.csv", "episode,event,Event\n1,a,b\n", "two columns"),
    ("log.csv", LOG.replace("0.25", "NaN"), "line 3: 'NaN' is not a finite"),
    ("log.csv", LOG.replace("0.25", "0,25"), "line 3: 5 cell"),
    ("log.csv", LOG.replace("café", ""), "line 3: the event is blank"),
    ("log.csv", LOG.replace(HEADER, f"{HEADER}\nEinheit,,,"), "line 2: the event is blank"),
    ("log.csv", "episode,event\n1,a\n2,\n", "line 3: the event is blank"),
    ("log.csv", "\n".join([*ROWS[:3], HEADER, *ROWS[3:]]), "line 1: an event stands above the header"),
    ("log.csv", LOG.replace("a,2", ",2"), "line 3: the episode is blank"),
    ("log.csv", LOG.replace("a,2", "a,"), "line 3: the step is blank"),
    ("log.csv", LOG.replace("a,10", "a,1"), "lines 2 and 4.*not sorted"),
    ("log.csv", LOG.replace("café", '"café'), "line 3.*close the quote"),
    ("log.csv", "episode,step,event\n1,01/02/2024,a\n1,02/01/2024,b\n", "line 3: cannot order"),
    ("log.csv", "episode;event;reward\n1;a;1.234\n", "line 2.*decimals or thousands"),
    ("log.csv", "episode,event,return\n1,a,1\n1,b,2\n", "line 3.*2 returns"),
    ("log.csv", bytes(range(256)) * 2, "UTF-8"),
    ("log.csv", "episode,event,reward\n1,a,1e308\n1,b,1e308\n", "line 2.*sum to infinity"),
    ("log.csv", "episode,event,reward\n1,a,1\nepisode,event,step\n2,a,7\n", "line 3: a second header"),
    ("log.csv", "episode,event\n1,a\nevent,episode\na,2\n", "line 3: a second header"),
    ("log.jsonl", '["a", "b"]\n["a"]\n', "line 1: expected an object"),
    ("log.jsonl", JSONL[:-5], "line 2: not JSON"),
    ("log.jsonl", JSONL.replace("-2", "NaN"), "line 2: 'nan'"),
    ("log.jsonl", '{"events": "abc"}', "line 1: expected an object"),
    ("log.jsonl", '\n{"events": [null]}', "line 2: the event None"),
    ("log.jsonl", '{"events": ["a", ""]}', "line 1: an event is blank"),
    ("log.jsonl", JSONL.replace(', "return": -2', ""), "line 2: the episode has no return"),
    ("log.csv", LOG.replace("café", "открыть").encode("cp1251"), "save it as UTF-8"),
    ("log.jsonl", '{"episode": NaN, "event": "a"}', "the episode is blank"),
    ("log.zip", b"PK\x03\x04 cut short", "not a readable zip"),
    ("log.xes", "<log><trace>", "not readable XES"),
    ("log.xes", '<!DOCTYPE log [<!ENTITY a "b">]><log>&a;</log>', "not readable XES"),
    ("log.fa", "ACD\n>a\nACD", "line 1.*before any record"),
    ("log.fa", ">a\nA,C", "line 2: ','"),
    ("log.npz", b"PK\x03\x04 cut short", "not a readable state table"),
]


def npz(**arrays):
    np.savez(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SAME)
def test_every_form_gives_the_clean_result(write, name):
    assert align.read(write(name, SAME[name])) == EPISODES


@pytest.mark.parametrize("note", NOTED)
def test_what_is_skipped_or_guessed_is_reported(write, note):
    with pytest.warns(align.InputWarning, match=note):
        assert align.read(write("log.csv", NOTED[note])) == EPISODES


@pytest.mark.parametrize(("name", "content", "message"), REFUSED)
def test_bad_files_name_the_line_and_the_cause(write, name, content, message):
    with pytest.raises(align.InputError, match=message):
        align.read(write(name, content))


@pytest.mark.parametrize(
    ("word", "encoding"),
    [("přijato", "cp1250"), ("śledź", "iso8859_2"), ("başvuru", "cp1254"), ("sąskaita", "cp1257"), ("crème", "cp1252")],
)
def test_text_that_code_pages_read_differently_needs_its_encoding(write, command, word, encoding):
    log = write("log.csv", f"case,event\n1,{word}\n".encode(encoding))
    assert "--encoding" in command("plan", log, status=1).err
    assert json.loads(command("plan", log, "--json", f"--encoding={encoding}").out)["steps"] == [word]
    for wrong in "utf-8", "klingon":
        assert "correct --encoding" in command("plan", log, f"--encoding={wrong}", status=1).err


@pytest.mark.filterwarnings("error")
def test_names_that_look_like_totals_or_comments_stay(write):
    episodes = align.read(write("log.csv", "episode,event\n#1,Total\n# 2,a\nTotal,a\nTotal,b\n"))
    assert episodes == [Episode("#1", ["Total"]), Episode("# 2", ["a"]), Episode("Total", ["a", "b"])]


def test_spellings_of_a_number_name_one_episode(write):
    rows = [json.dumps({"episode": name, "event": event}) for name, event in zip([1, "1", 1.0], "abc", strict=True)]
    assert align.read(write("log.jsonl", "\n".join(rows))) == [Episode(1, list("abc"))]


def test_a_list_is_an_episode_unless_its_name_comes_again(write):
    text = '{"episode": 1, "moves": ["a", "b"]}\n{"episode": 2, "moves": ["c"]}'
    assert [one.events for one in align.read(write("a.jsonl", text), event_column="moves")] == [["a", "b"], ["c"]]
    (episode,) = align.read(write("b.jsonl", text.replace("2", "1")), event_column="moves")
    assert episode.events == [("a", "b"), ("c",)]


def test_columns_are_refused_where_there_are_none(write):
    with pytest.raises(align.InputError, match="--event_column has no effect"):
        align.read(write("in.fa", ">a\nAC"), event_column="letter")


def test_other_column_names_and_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"Case ID,step,n\n7,NA,2\n7,007,1\n")))
    episodes = align.read("-", episode_column="case_id", event_column="step", step_column="n")
    assert episodes == [Episode("7", ["007", "NA"], 1)]


def test_blank_rewards_are_zero_even_if_all_are_blank(write):
    assert align.read(write("log.csv", "episode,event,reward\n1,a,\n")) == [Episode("1", ["a"], 0)]


def test_other_key_names_in_json(write):
    path = write("log.jsonl", '{"case": "k", "events": ["a"], "score": 5, "return": 2}')
    assert align.read(path, episode_column="case", reward_column="score") == [Episode("k", ["a"], 5)]
    with pytest.raises(align.InputError, match="line 1: no key 'points'"):
        align.read(path, reward_column="points")


def test_a_folder_is_read_without_its_hidden_copies(write, tmp_path):
    (tmp_path / ".ipynb_checkpoints").mkdir()
    write(".ipynb_checkpoints/log-checkpoint.csv", LOG)
    write("log.ndjson", JSONL)
    write("more.csv", "episode,event\nb,open\n")
    assert align.read(tmp_path) == [*EPISODES, Episode("b", ["open"], 1)]


def test_a_folder_finds_logs_with_other_suffixes(write, tmp_path):
    write("export.txt", SAME["utf16.txt"])
    write("notes.txt", "> přijato".encode("cp1250"))
    with pytest.warns(align.InputWarning, match=r"skipped 1 file.*notes\.txt"):
        assert align.read(tmp_path) == EPISODES
    write("more.log", "case,event\n1,přijato\n".encode("cp1250"))
    with pytest.raises(align.InputError, match=r"more\.log.*--encoding"):
        align.read(tmp_path)


@pytest.mark.filterwarnings("error")
def test_a_lone_reward_is_an_empty_episode_as_in_our_own_output(write):
    episodes = align.read(write("log.csv", "episode,step,event,reward\nid,0,,0.0\nb,0,open,1\n"))
    assert episodes == [Episode("id", [], 0), Episode("b", ["open"], 1)]


def test_json_keeps_integers_and_tuples(write):
    assert align.read(write("log.jsonl", '{"events": [1, "1", ["go", 2]]}')) == [Episode(0, [1, "1", ("go", 2)], 1)]


def test_fasta_in_any_case_with_gaps_and_repeated_names(write):
    episodes = align.read(write("in.txt", "; note\n>a b\nac-d\n 61 E.F\n\n>a b\nAC\n>empty\n"))
    assert episodes == [Episode("a b", list("ACDEF")), Episode("a b", list("AC")), Episode("empty", [])]


@pytest.mark.parametrize(
    ("cells", "delimiter", "values"),
    [
        (["1.234", "1e-3", "\u22122"], ",", [1.234, 0.001, -2]),
        (["1,234"], ";", [1.234]),
        (["1.234", "0,5", "1.234,5"], ";", [1234, 0.5, 1234.5]),
        (["1,234", "0.5", "1 000"], "\t", [1234, 0.5, 1000]),
    ],
)
def test_the_column_settles_the_decimal_mark(cells, delimiter, values):
    assert numbers(dict(enumerate(cells)), delimiter) == values


@pytest.mark.parametrize("text", ["=1+1", "+a", "-1", "@x", "\t=1", " =1", "'=1", "''+"])
def test_formulas_are_guarded_reversibly(text):
    assert guard_cell(text) == f"'{text}"
    assert unguard_cell(guard_cell(text)) == text


def test_other_apostrophes_stay():
    assert guard_cell("'tis") == unguard_cell("'tis") == "'tis"


@pytest.mark.parametrize("prefix", ["observation$inventory$", "inventory_", ""])
def test_inventories(write, prefix):
    others = {"action$camera": np.zeros((2, 2)), "image": np.zeros((3, 4, 4, 3))} if prefix else {}
    columns = {f"{prefix}log": np.array([0, 1, 0], np.uint8), f"{prefix}axe": [0, 0, 1]}
    (episode,) = align.read(write("run.npz", npz(reward=[1, 2], **columns, **others)))
    assert (episode.name, episode.features, episode.episode_return) == ("run", ("axe", "log"), 3)
    assert np.diff(episode.states, axis=0).tolist() == [[0, 1], [1, -1]]


def test_several_episodes_in_one_state_table(write):
    table = npz(states=[[3], [5], [1]], episode=[7, 8, 7], step=[1, 0, 0], reward=[2, 4, 0], names=["gold"])
    found = [(one.name, one.states.tolist(), one.episode_return) for one in align.read(write("all.npz", table))]
    assert found == [(7, [[1], [3]], 2), (8, [[5]], 4)]
    stacked = align.read(write("all.npz", npz(states=np.zeros((2, 5, 1)), features=np.ones((2, 5, 2)))))
    assert [(one.states.shape, one.features) for one in stacked] == [((5, 3), ("x0", "feature0", "feature1"))] * 2


STATES = {"observations": np.arange(5), "rewards": [0, 1, 0, 0, 2]}


@pytest.mark.parametrize(
    "arrays",
    [
        STATES | {"done": [0, 1, 0, 0, 1]},
        STATES | {"terminals": [0, 1, 0, 0, 0], "timeouts": [0, 0, 0, 0, 1]},
        STATES | {"episode_starts": [True, False, True, False, False]},
        STATES | {"episode_ends": [2, 5]},
        STATES | {"step": [1, 2, 1, 2, 3]},
        {"x": [4, 0, 3, 1, 2], "step": [4, 0, 3, 1, 2], "done": [1, 0, 0, 1, 0], "return": [1, 2]},
        {"x": np.arange(5), "episode_id": [9, 9, 3, 3, 3], "return": [1, 1, 2, 2, 2]},
        {"states": [[[0], [1], [0]], [[2], [3], [4]]], "done": [[0, 1, 0], [0, 0, 1]], "reward": [1, 2]},
        {"obs": [0, 2, 3], "next_obs": [1, 3, 4], "dones": [1, 0, 1], "reward": [1, 0, 2]},
    ],
)
def test_episodes_end_where_a_state_table_says(write, arrays):
    found = [(one.states.tolist(), one.episode_return) for one in align.read(write("all.npz", npz(**arrays)))]
    assert found == [([[0], [1]], 1), ([[2], [3], [4]], 2)]


def test_crafters_first_row_is_no_change(write):
    arrays = {"ainventory_health": [0, 9, 9], "ainventory_wood": [0, 1, 1], "image": np.zeros((3, 2, 2, 3))}
    (episode,) = align.read(write("run.npz", npz(done=[0, 0, 1], **arrays)))
    assert (episode.features, episode.states.tolist()) == (("health", "wood"), [[9, 0], [9, 1], [9, 1]])


def test_labels_are_not_searched_once_for_each_episode():
    class Label(int):
        comparisons = 0

        def __eq__(self, other):
            Label.comparisons += 1
            return int(self) == int(other)

    labels = np.array([Label(row // 2) for row in range(1000)], object)
    assert len(boundaries.by_label(labels, np.arange(1000))) == 500
    assert Label.comparisons < 20_000


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"states": [[0], [np.nan]]}, "NaN or infinity in row 1"),
        ({"states": np.array([{}])}, "pickled objects are never loaded"),
        ({"inventory_a": [0], "inventory_b": [0, 1]}, "one length"),
        ({"image": np.zeros((3, 4, 4))}, "under the key states"),
        ({"states": [[0], [1]], "reward": np.ones(50)}, r"reward has shape \(50,\)"),
        ({"states": [[0], [1], [2]], "done": [1, 0]}, "done has 2 entries for 3 states"),
        ({"states": [[0], [1], [2]], "return": [3, 2, 1]}, "not one number for each"),
        ({"states": np.zeros(4), "step": [0, 2, 1, 2]}, "does not restart"),
        ({}, "expected states"),
    ],
)
def test_bad_state_tables(write, arrays, message):
    with pytest.raises(align.InputError, match=message):
        align.read(write("bad.npz", npz(**arrays)))


@pytest.mark.filterwarnings("ignore::align.InputWarning")
@pytest.mark.parametrize(
    "text",
    [
        ",A,B\nA,2.5,-1\nB,-1,3\n",
        "Scores\nevent;a;b;\nB;-1;3;\nA;2,5;-1;\n",
        '# "Two\n# lines".\n  A B\nA 2.5 -1\nB -1 3\n# The end\n',
        "# NCBI\n   A   B\nA  2.5 -1 \nB -1    3 \n",
    ],
)
def test_matrix_layouts(write, text):
    assert read_matrix(write("m.csv", text)).select("AB").tolist() == [[2.5, -1], [-1, 3]]


@pytest.mark.parametrize(
    ("text", "message"),
    [(",A,B\nA,1,0\n", "one row and one column"), (",A,B\nA,1,0\nB,0\n", "line 3"), ("1,2\n", "not a scoring matrix")],
)
def test_bad_matrices(write, text, message):
    with pytest.raises(align.InputError, match=message):
        read_matrix(write("m.csv", text))
