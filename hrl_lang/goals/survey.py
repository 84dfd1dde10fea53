"""Demonstrations as `plan` and `label` read them: from any source, with or without their environment."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hrl_lang import progress, trees
from hrl_lang.demos import store, verdicts
from hrl_lang.demos.demonstrations import Demonstrations
from hrl_lang.demos.frames import Observations
from hrl_lang.demos.robots import layout
from hrl_lang.demos.sources import Numbered, Source
from hrl_lang.envs import ActionSpec, BoxSpec, Environment, names, observations, worlds
from hrl_lang.envs.recorded import Recorded
from hrl_lang.errors import InputError
from hrl_lang.goals import find

_FRAMES_AT_ONCE, _BYTES_AT_ONCE = 2**16, 2**27


@dataclasses.dataclass(frozen=True, eq=False)
class Survey:
    source: Source
    world: worlds.World | None
    env: Environment
    successes: Demonstrations  # The first ones, each up to its success.

    @classmethod
    def of(cls, path: Path, env: Environment | str | None, named: Mapping[str, Any] | None = None) -> "Survey":
        if env is not None and named:
            raise InputError(
                "With an environment, the names come from it; give them to `from_gymnasium`, and not here."
            )
        world = None if env is None else worlds.open_world({}, env)
        made = world.make() if world else None
        source, first, wins = Source.at(path, bool(made and layout.wants_pictures(made))), [], 0
        for one in source.episodes():
            first.append(one.single)
            if (wins := wins + one.single.episodes[0].success) == find.MOST_DEMOS:
                break
        if not first:
            raise store.no_episodes(path)
        stored = Demonstrations.join(first)
        demos = source.laid_out(stored, made)
        judged, rule = verdicts.judged(demos.fitted(world) if world else demos, made)
        if made:
            progress.note(str(rule))
        elif not any(episode.success for episode in judged.episodes):
            progress.note("Nothing marks a demonstration as a success, so all count as successes.")
            judged = _as_successes(judged)
        made = made or _stand_in(demos, _names(source, stored, demos, named))
        return cls(source, world, made, find.successes(verdicts.until_success(judged)))

    def batches(self) -> Iterator[tuple[list[Numbered], Demonstrations]]:
        """Yields all episodes in batches, each both as stored and in the environment's format."""
        env = self.env if self.world else None
        for batch in _batched(self.source.episodes(quietly=True)):
            demos = self.source.laid_out(Demonstrations.join(one.single for one in batch), env)
            demos = verdicts.judged(demos.fitted(self.world) if self.world else demos, env)[0]
            are_unmarked = not any(episode.success for episode in demos.episodes) and not self.world
            yield batch, _as_successes(demos) if are_unmarked and not self.successes.episodes[0].is_stated else demos


def _batched(episodes: Iterable[Numbered]) -> Iterator[list[Numbered]]:
    batch, frames, size = list[Numbered](), 0, 0
    for one in episodes:
        own = one.single.episodes[0].steps + 1, sum(column.nbytes for column in one.single.frames.columns().values())
        if batch and (frames + own[0] > _FRAMES_AT_ONCE or size + own[1] > _BYTES_AT_ONCE):
            yield batch
            batch, frames, size = [], 0, 0
        batch, frames, size = [*batch, one], frames + own[0], size + own[1]
    if batch:
        yield batch


def _as_successes(demos: Demonstrations) -> Demonstrations:
    episodes = [dataclasses.replace(one, success=True, is_stated=False) for one in demos.episodes]
    return Demonstrations(episodes, demos.frames)


def _names(
    source: Source, stored: Demonstrations, demos: Demonstrations, given: Mapping[str, Any] | None
) -> dict[str, tuple[int, int]]:
    if not (isinstance(stored.frames, Observations) and isinstance(demos.frames, Observations)):
        raise InputError(f"{source.path} is of a built-in world, and holds no observations; give a set of your own.")
    if given or not source.entry_names:
        return names.checked(given, trees.index(demos.frames.observation, 0))
    return layout.named_entries(observations.named(stored.frames.observation), source.entry_names)


def _stand_in(demos: Demonstrations, named: dict[str, tuple[int, int]]) -> Recorded:
    actions = np.asarray(demos.frames.action)
    low, high = (tuple(bound.tolist()) for bound in (actions.min(axis=0), actions.max(axis=0)))
    spec = BoxSpec(low, high) if actions.dtype.kind == "f" else ActionSpec(tuple(most + 1 for most in high))
    return Recorded(trees.index(demos.frames.observation, 0), spec, tuple(named.items()))  # type: ignore[attr-defined]
