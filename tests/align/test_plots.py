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
    plots.save_all(align.analyze(demos, **options), tmp_path)
    assert len(list(tmp_path.glob("*.png"))) == 4


def test_the_profile_shows_the_frequencies():
    axes = plots.profile(align.analyze(["abc", "ac"])).axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["a", "b", "c"]
    np.testing.assert_array_equal(axes.images[0].get_array(), np.diag([1, 0.5, 1]))
