"""Process logs, tables, archives and folders."""

import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pytest

import align
from align import Episode

STAGES = [("pack", "start", 8), ("pay", "complete", 9), ("pack", "complete", 10), ("ship", "start", 11)]
ORDER = [Episode("o1", ["pay", "pack", "ship"])]
PM4PY = "case:concept:name,concept:name,lifecycle:transition,time:timestamp\n" + "".join(
    f"o1,{name},{stage},2024-05-01 {hour:02}:00:00+00:00\n" for name, stage, hour in STAGES
)
DISCO = """Case ID,Activity,Resource,Start Timestamp,Complete Timestamp
o1,pack,Ann,2024/05/01 08:00:00.000,2024/05/01 10:00:00.000
o1,ship,Bo,2024/05/01 10:00:00.000,2024/05/01 10:00:00.000
o1,pay,Bo,2024/05/01 09:00:00.000,2024/05/01 09:00:00.000
"""
XES = """<?xml version="1.0" encoding="UTF-8"?><log xmlns="http://www.xes-standard.org/">
<global scope="event"><string key="concept:name" value="none"/></global>
<trace><string key="concept:name" value="o1"/>{}</trace></log>""".format(
    "".join(
        f'<event><string key="concept:name" value="{name}"><string key="concept:name" value="nested"/></string>'
        f'<string key="lifecycle:transition" value="{stage.upper()}"/>'
        f'<date key="time:timestamp" value="2024-05-01T{hour:02}:00:00.000+01:00"/></event>'
        for name, stage, hour in STAGES
    )
)


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


FILES = {
    "pm4py.csv": PM4PY,
    "ends.csv": PM4PY.replace("complete", "End"),
    "renamed.csv": PM4PY.replace("lifecycle:transition", "registration_type") + "o1,pay,start,",
    "renamed.json": pd.read_csv(io.StringIO(PM4PY.replace("lifecycle:transition", "kind") + "o1,pay,start,")).to_json(),
    "disco.csv": DISCO,
    "log.xes": XES,
    "log.xes.gz": gzip.compress(XES.encode()),
    "log.zip": zipped({"export/log.csv": DISCO, "__MACOSX/export/._log.csv": b"\0"}),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FILES)
def test_process_logs_need_no_flags(write, name):
    assert align.read(write(name, FILES[name])) == ORDER


@pytest.mark.parametrize(
    ("rows", "events"),
    [
        ("a start, a ate_abort, b complete", "b"),
        ("a schedule, a withdraw, b complete", "b"),
        ("a schedule, a start, a suspend, a resume, a schedule, a withdraw", "a"),
        ("a start, a aborted, b start, a start", "ba"),
        ("a start, a pi_abort, a start, b complete, a complete", "ba"),
    ],
)
def test_an_activity_counts_once_and_not_if_it_was_called_off(rows, events):
    table = pd.DataFrame([(1, *row.split()) for row in rows.split(",")], columns=["case", "event", "lifecycle"])
    assert align.read(table)[0].events == list(events)


def test_a_status_of_the_whole_case_is_no_lifecycle():
    table = pd.DataFrame({"case": [1, 2], "event": ["a", "a"], "status": ["started", "completed"]})
    assert [episode.events for episode in align.read(table)] == [["a"], ["a"]]


def event(name=None, transition=None, time=None, **more):
    given = {"concept:name": name, "lifecycle:transition": transition, "time:timestamp": time} | more
    return "<event>" + "".join(f'<string key="{key}" value="{one}"/>' for key, one in given.items() if one) + "</event>"


BOTH = '<classifier name="Who" keys="org:resource"/><classifier name="What" keys="concept:name lifecycle:transition"/>'
XES_CASES = {
    "classifier": (
        """<classifier name="A" keys="'work item' size"/>""",
        [event("task", size="big", **{"work item": "pack"})],
        ["pack+big"],
    ),
    "own transitions": (BOTH, [event("End", "Closed"), event("End", "Cancelled")], ["End+Closed", "End+Cancelled"]),
    "usual transitions": (BOTH, [event("a", "START", **{"org:resource": "Ann"}), event("a", "COMPLETE")], ["a"]),
    "own attributes": (
        "",
        [
            event("b", time="2024-01-02", Event="x", step="1", episode="y"),
            event("a", time="2024-01-01", Event="x", step="2"),
        ],
        ["a", "b"],
    ),
    "defaults": (
        '<global><string key="concept:name" value="b"/><date key="time:timestamp" value="1970-01-01"/></global>',
        [event("a", time="2024-01-01"), event()],
        ["a", "b"],
    ),
    "end of the day": (
        "",
        [
            event(name, time=f"2024-01-{time}Z")
            for name, time in [("c", "02T00:00:01"), ("b", "01T24:00:00"), ("a", "01T23:00:00")]
        ],
        ["a", "b", "c"],
    ),
}


@pytest.mark.parametrize("case", XES_CASES)
def test_xes_is_read_as_its_standard_says(write, case):
    head, events, names = XES_CASES[case]
    assert align.read(write("log.xes", f"<log>{head}<trace>{''.join(events)}</trace></log>")) == [Episode("0", names)]


@pytest.mark.parametrize(("head", "key"), [("", "case"), ('<classifier scope="trace" keys="order"/>', "order")])
def test_events_outside_traces_join_the_case_that_they_name(write, head, key):
    events = "".join(event(name, **{key: case}) for name, case in ["ax", "by", "cx"])
    assert align.read(write("log.xes", f"<log>{head}{events}</log>")) == [Episode("x", ["a", "c"]), Episode("y", ["b"])]


def test_every_trace_is_an_episode(write):
    trace = XES[XES.index("<trace>") : XES.index("</log>")]
    assert align.read(write("log.xes", XES.replace(trace, f"{trace}<trace/>{trace}"))) == [
        *ORDER,
        Episode("1", []),
        *ORDER,
    ]


def test_a_pandas_table():
    table = pd.read_csv(io.StringIO(PM4PY), parse_dates=["time:timestamp"])[::-1]
    assert align.read(table) == align.read(table.set_index("case:concept:name")) == ORDER
    paid = align.fit(table.assign(reward=[2, None, 1, 0])).redistribute(ORDER[0].events, 3)
    np.testing.assert_allclose(paid, [1, 1, 1, 0], atol=1e-6)


def test_linked_folders_and_json_logs_are_read_once(write, tmp_path):
    for name in "logs", "elsewhere":
        (tmp_path / name).mkdir()
    write("logs/a.json", '[{"events": ["a"]}]')
    write("elsewhere/b.csv", "episode,event\n1,b\n")
    for link, target in {"logs/more": "elsewhere", "logs/loop": "logs", "logs/latest.json": "logs/a.json"}.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    assert [one.events for one in align.read(tmp_path / "logs")] == [["a"], ["b"]]


def test_metadata_beside_states_is_skipped_but_a_log_is_an_error(write, tmp_path):
    np.savez(tmp_path / "run.npz", states=[0, 1])
    write("stats.jsonl", '{"length": 2}')
    with pytest.warns(align.InputWarning, match=r"stats\.jsonl"):
        assert [one.name for one in align.read(tmp_path)] == ["run"]
    write("log.csv", DISCO)
    (tmp_path / "stats.jsonl").unlink()
    with pytest.raises(align.InputError, match=r"both states \(run\.npz\) and events \(log\.csv\)"):
        align.read(tmp_path)


@pytest.mark.parametrize(
    ("header", "first", "second", "expected"),
    [
        ("", "1,a 1,b 2,a", "2,b 3,a", ["ab", "ab", "a"]),
        ("", "1,a 1,b", "1,a 1,c", ["ab", "ac"]),
        (",step", "1,a,0 1,b,1", "1,a,2", ["aba"]),
        (",step", "1,a,0 1,b,1", "1,c,0", ["ab", "c"]),
        (",date", "1,b,03/02/2024", "1,a,31/01/2024", ["ab"]),
        ("", "1,a", "1,b", None),
    ],
)
def test_a_name_in_two_files_is_one_episode_unless_it_restarts(write, tmp_path, header, first, second, expected):
    for name, rows in ("part2.csv", first), ("part10.csv", second):
        write(name, "\n".join([f"episode,event{header}", *rows.split()]))
    if expected is None:
        with pytest.raises(align.InputError, match="may be one episode or two"):
            align.read(tmp_path)
    else:
        assert ["".join(one.events) for one in align.read(tmp_path)] == expected


def test_states_continue_in_the_next_file(tmp_path):
    for name, steps in ("a", [0, 1]), ("b", [2, 3]), ("c", [0, 1]):
        np.savez(tmp_path / name, states=steps, step=steps, episode=[7, 7], reward=[0, 1])
    found = [(one.states.ravel().tolist(), one.episode_return) for one in align.read(tmp_path)]
    assert found == [([0, 1, 2, 3], 2), ([0, 1], 1)]
