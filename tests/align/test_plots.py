import itertools

import numpy as np
import pytest

import align
from align import plots


def test_event_names_stay_text(tmp_path):
    figure = plots.rewards([r"$\broken$", "=1+1"], [0.5, 0.25, 0.25], "$5 or $6")
    plots.save(figure, tmp_path / "reward.svg")  # Would raise if a name were parsed as mathematics.
    assert r"<!-- $\broken$ -->" in (tmp_path / "reward.svg").read_text()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("demos", "options"),
    [(["a"], {}), (["ab", "ab", "", ""], {"strategies": 3}), ([range(1100), range(50, 1100)], {})],
    ids=["one event", "empty strategies", "large"],
)
def test_edge_cases_draw(demos, options, tmp_path):
    plots.save_all(align.analyze(map(list, demos), **options), tmp_path)
    assert len(list(tmp_path.glob("*.png"))) == 4


def test_the_profile_shows_the_frequencies():
    axes = plots.profile(align.analyze([list("abc"), list("ac")])).axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["a", "b", "c"]
    np.testing.assert_array_equal(axes.images[0].get_array(), np.diag([1, 0.5, 1]))


@pytest.mark.parametrize("count", [40, 59])
def test_the_names_of_many_events_do_not_overlap(count):
    figure = plots.rewards([f"a rather long name of event {number}" for number in range(count)], np.ones(count + 1))
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in figure.axes[1].get_xticklabels()]
    assert len(boxes) == count + 1
    assert not any(a.overlaps(b) for a, b in itertools.pairwise(boxes))


@pytest.mark.filterwarnings("error")
def test_a_letter_that_the_font_lacks_comes_from_another(tmp_path):
    plots.save(plots.rewards(["\u24b6"], [1, 0]), tmp_path / "reward.png")  # Matplotlib's STIX fonts have it.
