"""The runs that all figures share: one corpus and one low level, then a warm-up and an arm for each seed."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import filelock

from hrl_lang.agents.agent import Agent
from hrl_lang.demos import store
from hrl_lang.demos.store import Demonstrations
from hrl_lang.players import scripted
from hrl_lang.training import run
from hrl_lang.training import settings as configs

Settings = Mapping[str, Any]


class Size(NamedTuple):
    episodes: int
    warm_up: int  # Updates that only clone.
    updates: int  # Of an arm, after them.
    levels: int  # Of each task, in the final evaluation.
    curve_points: int
    chain_cap: int  # The most updates in KeyChain,
    chain_interval: int  # and how many pass between two evaluations.
    network: Settings


_AS_IN_THE_PAPER = {"low.rewordings": 0, "turn.standing_orders": False}
SIZES = {
    "cpu": Size(32768, 2400, 1200, 512, 6, 1500, 50, {"width": 128, "memory": 64, "text_width": 48}),
    "gpu": Size(131072, 4800, 3200, 1000, 8, 6000, 100, {}),
    "debug": Size(16, 4, 4, 4, 2, 4, 2, {}),
}


class Start(NamedTuple):
    """What a warm-up depends on."""

    role: str = "high"
    on_task_share: float = 0.5
    w_language: float = 1.0

    @property
    def name(self) -> str:
        language = f"_language_{self.w_language:g}" * (self.role == "flat")
        return f"warm_up_{self.role}{language}_share_{100 * self.on_task_share:g}"


@dataclasses.dataclass(frozen=True)
class Study:
    preset: str
    out: Path  # For runs and demonstrations.
    results: Path  # For tables.

    @property
    def size(self) -> Size:
        return SIZES[self.preset]

    @property
    def observation(self) -> str:
        return configs.build(self.preset).env.observation

    def folder(self, name: str, seed: int) -> Path:
        return self.out / name / f"seed_{seed}"

    def corpus(self, on_task_share: float) -> Demonstrations:
        return _corpus(self.out / f"demos_share_{100 * on_task_share:g}", self.size.episodes, on_task_share)

    def warm_up(self, start: Start, seed: int) -> Path:
        """The first seed's default warm-up also trains the low level, which every other run borrows."""
        folder = self.folder(start.name, seed)
        with _turn_at(folder):
            if not (folder / run.EVALUATION).exists():
                settings = {f"{start.role}.updates": self.size.warm_up, f"{start.role}.w_rl": 0}
                settings |= {"evaluation.episodes": min(128, self.size.levels), "evaluation.curve_points": 2}
                low = _AS_IN_THE_PAPER if (start, seed) == (Start(), 0) else self._low_level(start)
                run.train(folder, self.preset, self._of(start) | low | settings, self.corpus(start.on_task_share), seed)
        return folder

    def train(
        self, name: str, seed: int, start: Start, settings: Settings, demos: Demonstrations | None = None
    ) -> Agent:
        """Goes on from the warm-up, unless the arm does not clone at all."""
        init = str(self.warm_up(start, seed)) if settings.get(f"{start.role}.w_bc", 1) else None
        low = {"low.source": init} if init and start.role == "high" else self._low_level(start)
        schedule = {f"{start.role}.updates": self.size.updates}
        if all(settings.get(f"{start.role}.{weight}", 1) for weight in ("w_bc", "w_rl")):
            schedule[f"{start.role}.warm_up_share"] = 0
        schedule |= {"evaluation.episodes": self.size.levels, "evaluation.curve_points": self.size.curve_points}
        overrides = self._of(start) | low | schedule | dict(settings)
        demos = demos or self.corpus(start.on_task_share)
        return run.train(self.folder(name, seed), self.preset, overrides, demos, seed, init)

    def complete(self, jobs: Iterable[tuple[str, int]], is_done: Callable, do: Callable) -> None:
        """Does the jobs that are not done. Those that another process has taken are waited for last."""
        jobs = list(jobs)
        for wait in (False, True):
            for name, seed in jobs:
                try:
                    lock = _turn_at(self.folder(name, seed)).acquire(blocking=wait)
                except filelock.Timeout:
                    continue
                with lock:
                    if not is_done(name, seed):
                        do(name, seed)

    def _of(self, start: Start) -> dict[str, Any]:
        network = {f"{start.role}.network.{key}": value for key, value in self.size.network.items()}
        return network | ({"agent": "flat", "flat.w_language": start.w_language} if start.role == "flat" else {})

    def _low_level(self, start: Start) -> dict[str, Any]:
        return {"low.source": str(self.warm_up(Start(), 0))} if start.role == "high" else {}


def _turn_at(folder: Path) -> filelock.BaseFileLock:
    folder.parent.mkdir(parents=True, exist_ok=True)
    return filelock.FileLock(folder.with_suffix(".lock"))


@functools.lru_cache(maxsize=1)
def _corpus(folder: Path, episodes: int, on_task_share: float) -> Demonstrations:
    with _turn_at(folder):
        if not store.is_finished(folder):
            source = {"players": "scripted", "seed": 0, "episodes": episodes, "on_task_share": on_task_share}
            store.save(folder, scripted.collect(episodes, 0, on_task_share), source)
    return store.load(folder)
