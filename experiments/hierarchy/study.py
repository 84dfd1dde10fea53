"""The runs that all figures share. Each seed has its own corpus, low level and warm-ups, from which its arms go on."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import filelock

from experiments import provenance
from hrl_lang.agents.agent import Agent
from hrl_lang.config import StageConfig
from hrl_lang.demos import curation, store
from hrl_lang.demos.demonstrations import Demonstrations
from hrl_lang.training import request, run
from hrl_lang.training import settings as configs
from hrl_lang.worlds.keygate.players import scripted

Settings = Mapping[str, Any]


class Size(NamedTuple):
    preset: str
    episodes: int
    low_updates: int
    warm_up: int  # Updates that only clone.
    updates: int  # Of an arm, after them.
    levels: int  # Of each task, in the final evaluation.
    curve_points: int
    chain_cap: int  # The most updates in KeyChain,
    chain_interval: int  # and how many pass between two evaluations.
    network: Settings
    standing_orders: bool = False  # The paper has none.


SIZES = {
    "rivals": Size("quick", 24576, 3000, 1800, 600, 256, 3, 500, 50, {}, standing_orders=True),
    "cpu": Size("cpu", 32768, 3000, 2400, 1200, 512, 6, 1500, 50, {"width": 128, "memory": 64, "text_width": 48}),
    "gpu": Size("gpu", 131072, 8000, 4800, 3200, 1000, 8, 6000, 100, {}),
    "debug": Size("debug", 16, 4, 4, 4, 4, 2, 4, 2, {}),
}


class Start(NamedTuple):
    """What a warm-up depends on."""

    role: str = "high"
    on_task_share: float = 0.5
    w_language: float = 1.0
    successes_only: bool = False  # Whether the episodes that missed the apple are left out of cloning.

    @property
    def name(self) -> str:
        language = f"_language_{self.w_language:g}" * (self.role == "flat")
        return f"warm_up_{self.role}{language}_share_{100 * self.on_task_share:g}" + "_successes" * self.successes_only


@dataclasses.dataclass(frozen=True)
class Study:
    size_name: str
    out: Path  # For runs and demonstrations.
    results: Path  # For tables.

    @property
    def size(self) -> Size:
        return SIZES[self.size_name]

    @property
    def observation(self) -> str:
        return configs.Draft(self.size.preset)["env.observation"]

    def folder(self, name: str, seed: int) -> Path:
        return self.out / name / f"seed_{seed}"

    def stored(self, name: str, seed: int, play: Callable[[], Iterable[Demonstrations]]) -> Demonstrations:
        """Scripted episodes, which are played only once."""
        folder = self.folder(name, seed)
        with _turn_at(folder):
            if not store.is_finished(folder):
                store.save(folder, play(), {"players": "scripted", "seed": seed})
        return store.load(folder)

    def corpus(self, start: Start, seed: int) -> Demonstrations:
        share = start.on_task_share
        demos = self.stored(
            f"demos_share_{100 * share:g}", seed, lambda: scripted.collect(self.size.episodes, seed, share)
        )
        if not start.successes_only:
            return demos
        return curation.select(demos, [number for number, episode in enumerate(demos.episodes) if episode.success])

    def warm_up(self, start: Start, seed: int) -> Path:
        """The default warm-up also trains the seed's low level. A flat agent gets those updates too."""
        folder = self.folder(start.name, seed)
        with _turn_at(folder):
            if not (folder / run.EVALUATION).exists():
                updates = self.size.warm_up + self.size.low_updates * (start.role == "flat")
                settings = {f"{start.role}.updates": updates, f"{start.role}.w_rl": 0}
                settings |= {"evaluation.episodes": min(128, self.size.levels), "evaluation.curve_points": 1}
                low = self._new_low_level() if start == Start() else self._low_level(start, seed)
                overrides, demos = self._of(start) | low | settings, self.corpus(start, seed)
                run.train(run.Job(folder, request.settle(folder, self.size.preset, overrides, demos, seed)))
        return folder

    def train(
        self, name: str, seed: int, start: Start, settings: Settings, demos: Demonstrations | None = None
    ) -> Agent:
        """Goes on from the warm-up, unless the arm does not clone at all."""
        init = str(self.warm_up(start, seed)) if settings.get(f"{start.role}.w_bc", 1) else None
        low = {"low.source": init} if init and start.role == "high" else self._low_level(start, seed)
        schedule = {f"{start.role}.updates": self.size.updates}
        if all(settings.get(f"{start.role}.{weight}", 1) for weight in ("w_bc", "w_rl")):
            schedule[f"{start.role}.warm_up_share"] = 0
        if start.role == "flat" and settings.get("flat.w_rl", 1):
            schedule["flat.envs"] = self._high.envs
        elif settings.get("high.w_rl", 1) and start.role == "high":
            schedule["high.envs"] = self._high.envs
        schedule |= {"evaluation.episodes": self.size.levels, "evaluation.curve_points": self.size.curve_points}
        overrides = self._of(start) | low | schedule | dict(settings)
        folder, demos = self.folder(name, seed), demos or self.corpus(start, seed)
        return run.train(run.Job(folder, request.settle(folder, self.size.preset, overrides, demos, seed, init)))[0]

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
                        # The demonstrations and the warm-ups are reused as they are.
                        is_begun = any(self.out.glob(f"*/seed_*/{store.HEADER}"))
                        provenance.claim(self.out / "study", "runs", self.size._asdict(), is_begun)
                        do(name, seed)

    @property
    def _high(self) -> StageConfig:
        """For the size of its batches. Those of `quick` are too small for KeyChain."""
        return configs.build("cpu" if self.size.preset == "quick" else self.size.preset).stage("high")

    def _of(self, start: Start) -> dict[str, Any]:
        network = {f"{start.role}.network.{key}": value for key, value in self.size.network.items()}
        network["demos.successes_only"] = False  # The paper clones all, and an arm that does not has its own corpus.
        if start.role == "high":
            return network | {"high.batch": self._high.batch}
        # Its updates have the high level's episodes, and its gradient spans as many motor steps.
        turn = configs.build(self.size.preset).turn.steps
        shape = {"flat.batch": self._high.batch, "flat.unroll": self._high.unroll * turn}
        return network | shape | {"agent": "flat", "flat.w_language": start.w_language}

    def _new_low_level(self) -> dict[str, Any]:
        low = {"low.source": "", "low.updates": self.size.low_updates, "low.rewordings": 0}
        return low | {"turn.standing_orders": self.size.standing_orders}

    def _low_level(self, start: Start, seed: int) -> dict[str, Any]:
        return {"low.source": str(self.warm_up(Start(), seed))} if start.role == "high" else {}


def _turn_at(folder: Path) -> filelock.BaseFileLock:
    folder.parent.mkdir(parents=True, exist_ok=True)
    return filelock.FileLock(folder.with_suffix(".lock"))
