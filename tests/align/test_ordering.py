import pytest

import align


@pytest.fixture
def order(write):
    """The events of one episode, whose rows are named a, b, ... in the file and have these cells."""

    def read(cells, column="timestamp", **options):
        rows = "".join(f"1\t{event}\t{cell}\n" for event, cell in zip("abcdef", cells, strict=False))
        (episode,) = align.read(write("log.tsv", f"episode\tevent\t{column}\n{rows}"), **options)
        return "".join(episode.events)

    return read


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("column", ["step", "Time"])
@pytest.mark.parametrize(
    "cells",
    [
        ["2024-03-01 08:00:00.5 UTC", "2024-03-02 07:00:00 UTC", "2024-02-11 09:00:00 UTC"],
        ["01.03.2024 08:00", "02.03.2024 07:00", "11.02.2024 09:00"],
        ["1/3/24", "2/3/24", "28/2/24"],
        ["3/1/2024 11:00 AM", "3/1/2024 1:00 PM", "2/28/2024 9:00 PM"],
        ["1 Mar 2024", "April 2, 2024", "Wed, 28 Feb 2024 09:00:00 GMT"],
        ["2024-10-27 02:10 CET", "2024-10-27 03:00 CET", "2024-10-27 02:50 CEST"],
        ["2024年3月1日", "2024年10月1日", "2024年2月28日"],
        ["1700000002", "1700000003", "1700000001"],
        ["45352.4", "45352.5", "45350"],
        ["10:30", "1:15 pm", "9:05"],
        ["30:10", "59:00", "9:05"],
    ],
)
def test_times_in_any_usual_spelling_sort(order, cells, column):
    assert order(cells, column) == "cab"


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["23:50", "23:58", "00:02"], "abc"),
        (["00:02", "23:58", "23:50"], "cba"),
        (["17:00", "12:00", "09:00"], "cba"),
        (["3", "2", "1.5"], "cba"),
        (["01/02/2024", "03/02/2024", "02/02/2024"], "acb"),
        (["05/01/2024", "02/02/2024", "03/03/2024"], "abc"),
        (["2024-01-01", "", "2024-01-02"], "abc"),
        (["night", "morning"], "ab"),
    ],
)
def test_file_order_resolves_ambiguous_times(order, cells, expected):
    assert order(cells) == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["23:58", "00:02", "23:50"], "may cross midnight"),
        (["01/02/2024", "02/01/2024"], "may be its month"),
        (["13/01/2024", "01/13/2024"], "line 3: cannot order"),
        (["2024-01-01", "now"], "line 3: cannot order"),
        (["3", "1", "2"], "may hold durations"),
        (["2024-01-02", "", "2024-01-01"], "line 3: the step is blank"),
    ],
)
def test_an_unclear_order_is_refused_unless_file_order_is_requested(order, cells, message):
    with pytest.raises(align.InputError, match=message):
        order(cells)
    assert order(cells, step_column="") == "abc"[: len(cells)]


def test_a_date_and_a_clock_in_two_columns(order):
    assert order(["2024-01-02\t08:00", "2024-01-01\t09:00", "2024-01-02\t07:00"], "Date\tTime") == "bca"


@pytest.mark.parametrize("direction", [1, -1])
def test_ties_give_one_warning(write, direction):
    days = {"a": 1, "b": 2, "c": 2}
    rows = [f"{case},{event},2024-01-0{day}\n" for case in range(9) for event, day in days.items()]
    with pytest.warns(align.InputWarning, match="8 more") as caught:
        episodes = align.read(write("log.csv", "episode,event,date\n" + "".join(rows[::direction])))
    assert (len(caught), {"".join(one.events) for one in episodes}) == (1, {"abc"})
