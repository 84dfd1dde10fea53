"""The flags that every launcher here has, and the two steps that each takes: complete the tables, then draw."""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from absl import flags
from matplotlib.figure import Figure

from align import plots
from experiments import launch
from experiments.hierarchy import arms, panels, study
from experiments.hierarchy.results import Results
from hrl_lang import progress
from hrl_lang.errors import check_choice

_PRESET = flags.DEFINE_enum("preset", None, list(study.SIZES), "The size, if not the published one. `gpu` sees pixels.")
_SEEDS = flags.DEFINE_list("seeds", "0,1,2", "The seeds. Jobs with different ones can run side by side.")
_ARMS = flags.DEFINE_list("arms", None, "The arms to train, if not those of the picture.")
_OUT = flags.DEFINE_string("out", None, "The folder for runs and demonstrations. Default: runs/paper_PRESET.")
_RESULTS = flags.DEFINE_string("results", None, "The tables' folder. Default: the project's, or else in --out.")
_IMAGES = flags.DEFINE_string("images", None, "The pictures' folder. Default: the project's, or else in --out.")

PUBLISHED = {"rivals": launch.RESULTS / "rivals", "cpu": launch.RESULTS}  # The tables, by size.

run = launch.run


def the_study(published: str) -> study.Study:
    preset = _PRESET.value or published
    return study.Study(preset, _out(preset), _folder(_RESULTS.value, published, PUBLISHED[published], "results"))


def seeds() -> list[int]:
    return launch.numbers(_SEEDS.name, int)


def chosen_arms(usual: Sequence[str], known: Collection[str]) -> Sequence[str]:
    for name in _ARMS.value or ():
        check_choice("arm", name, known)
    return _ARMS.value or usual


class Plot(NamedTuple):
    """A picture, and the arms on the four tasks that it needs."""

    name: str
    draw: Callable[[Results], Figure]
    arm_names: Sequence[str] = ()
    size: str = "cpu"  # At which it is published.

    @classmethod
    def of_curves(
        cls, name: str, arm_names: Sequence[str], groups: Mapping[str, Sequence[str]], size: str = "cpu"
    ) -> "Plot":
        return cls(name, lambda results: panels.learning_curves(results, arm_names, groups), arm_names, size)

    def main(self, _: list[str]) -> None:
        arms.complete(the_study(self.size), chosen_arms(self.arm_names, arms.ARMS), seeds())
        if not _ARMS.value:
            self.redraw()

    def redraw(self) -> None:
        chosen = the_study(self.size)
        figure = self.draw(Results(chosen.results, chosen.observation))
        save(self.name + "_pixels" * (chosen.observation == "pixels"), figure, self.size)


def save(name: str, figure: Figure, published: str = "cpu") -> None:
    path = _folder(_IMAGES.value, published, launch.IMAGES, "images") / f"{name}.png"
    plots.save(figure, path)
    progress.note(f"Drew {path}")


def _out(preset: str) -> Path:
    return Path(_OUT.value or f"runs/paper_{preset}").expanduser().resolve()


def _folder(given: str | None, published: str, of_project: Path, name: str) -> Path:
    """Only the published size writes to the project's folders."""
    if given:
        return Path(given).expanduser()
    return of_project if _PRESET.value in (None, published) else _out(_PRESET.value) / name
