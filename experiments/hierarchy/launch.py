"""The flags that every launcher here has, and the two steps that each takes: complete the tables, then draw."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from absl import flags
from matplotlib.figure import Figure

from align import plots
from experiments import launch
from experiments.hierarchy import arms, panels, study
from experiments.hierarchy.results import Results
from hrl_lang import progress

_PRESET = flags.DEFINE_enum("preset", "cpu", list(study.SIZES), "The size: `cpu` sees objects, and `gpu` pixels.")
_SEEDS = flags.DEFINE_list("seeds", "0,1,2", "The seeds. Jobs with different ones can run side by side.")
_OUT = flags.DEFINE_string("out", None, "The folder for runs and demonstrations. Default: runs/paper_PRESET.")
_RESULTS = flags.DEFINE_string("results", None, "The tables' folder. Default: the project's for `cpu`, else in --out.")
_IMAGES = flags.DEFINE_string("images", None, "The pictures' folder. Default: the project's for `cpu`, else in --out.")

run = launch.run


def the_study() -> study.Study:
    return study.Study(_PRESET.value, _out(), _folder(_RESULTS.value, launch.RESULTS, "results"))


def seeds() -> list[int]:
    return launch.numbers(_SEEDS.name, int)


class Plot(NamedTuple):
    """A picture, and the arms on the four tasks that it needs."""

    name: str
    draw: Callable[[Results], Figure]
    arm_names: Sequence[str] = ()

    @classmethod
    def of_curves(cls, name: str, arm_names: Sequence[str], groups: Mapping[str, Sequence[str]]) -> "Plot":
        return cls(name, lambda results: panels.learning_curves(results, arm_names, groups), arm_names)

    def main(self, _: list[str]) -> None:
        arms.complete(the_study(), self.arm_names, seeds())
        self.redraw()

    def redraw(self) -> None:
        chosen = the_study()
        figure = self.draw(Results(chosen.results, chosen.observation))
        save(self.name + "_pixels" * (chosen.observation == "pixels"), figure)


def save(name: str, figure: Figure) -> None:
    path = _folder(_IMAGES.value, launch.IMAGES, "images") / f"{name}.png"
    plots.save(figure, path)
    progress.note(f"Drew {path}")


def _out() -> Path:
    return Path(_OUT.value or f"runs/paper_{_PRESET.value}").expanduser().resolve()


def _folder(given: str | None, published: Path, name: str) -> Path:
    return Path(given).expanduser() if given else published if _PRESET.value == "cpu" else _out() / name
