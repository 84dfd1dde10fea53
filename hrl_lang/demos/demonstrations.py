"""Demonstrations in memory: who played each episode, what they said, and its frames."""

import dataclasses
import functools
import itertools
import zlib
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter

import jax
import numpy as np
from jaxtyping import Int

from hrl_lang.demos import spool
from hrl_lang.demos.frames import Frames
from hrl_lang.envs.worlds import World
from hrl_lang.errors import InputError


@dataclasses.dataclass(frozen=True, slots=True)
class Utterance:
    step: int  # The first frame at which it had been said.
    seconds: float
    role: str  # "setter" or "solver".
    text: str  # Exactly as typed.
    overrules: bool = False  # Said by the episode's overruler, in the Setter's place.


@dataclasses.dataclass(frozen=True, slots=True)
class Player:
    kind: str  # "scripted", "person" or "agent"; or "unknown" if an imported file does not say.
    name: str = ""  # A person's pseudonym, or which agent.
    consent: str = ""  # The full text that a person agreed to, so that every copy of the episode includes it.
    consented_at: str = ""  # ISO 8601.


@dataclasses.dataclass(frozen=True, slots=True)
class Episode:
    task: str
    goal: str  # The name of one of the briefing's goals, or empty.
    steps: int  # The episode has `steps + 1` frames.
    success: bool
    setter: Player
    solver: Player
    utterances: tuple[Utterance, ...]
    overruler: Player | None = None  # A person who took over from the Setter for part of the episode.
    terminated: bool | None = None  # False at a time limit. If None, only a success counts as termination.
    native_actions: bool = False  # Whether the actions are as the user gave them, and not yet the protocol's.
    is_stated: bool = True  # Whether the user or the environment stated `success`. Otherwise the set's rewards decide.
    success_step: int | None = None  # How many actions it took, if the environment reported success on the way.
    missions: tuple[tuple[int, str], ...] = ()  # The observation's text, at each frame where it changes.
    lossy: tuple[str, ...] = ()  # The parts of the observation that have been through JPEG.
    driven: tuple[int, ...] = ()  # The steps whose actions the overruler took, in the Solver's place.

    @property
    def transcript(self) -> list[tuple[int, str]]:
        """The Setter's sentences in order, each with its step."""
        return sorted(((said.step, said.text) for said in self.utterances if said.role == "setter"), key=itemgetter(0))

    @property
    def people(self) -> list[Player]:
        players = dict.fromkeys((self.setter, self.solver, self.overruler))
        return [player for player in players if player and player.kind == "person"]


@dataclasses.dataclass(frozen=True)
class Demonstrations:
    """Episodes, and their concatenated frames."""

    episodes: Sequence[Episode]
    frames: Frames

    @property
    def starts(self) -> Int[np.ndarray, " episodes+1"]:
        """Each episode's first frame, and then the number of frames."""
        return np.cumsum([0, *(episode.steps + 1 for episode in self.episodes)])

    @property
    def setter_sentences(self) -> list[str]:
        return [said.text for episode in self.episodes for said in episode.utterances if said.role == "setter"]

    @property
    def has_sentences(self) -> bool:
        return any(text.strip() for text in self.setter_sentences)

    @property
    def is_narrated(self) -> bool:
        """Whether the Setter speaks in most episodes. Fewer sentences can only name the steps of a plan."""
        spoken = sum(any(text.strip() for _, text in episode.transcript) for episode in self.episodes)
        return 2 * spoken >= len(self.episodes) > 0

    def fitted(self, world: World) -> "Demonstrations":
        """Converts the observations and actions to the formats of `world`, or raises `InputError`."""
        starts = self.starts
        taken = ~np.isin(np.arange(starts[-1]), starts[1:] - 1)
        native = np.repeat([episode.native_actions for episode in self.episodes], np.diff(starts))
        return Demonstrations(self.episodes, self.frames.fitted(world, taken, native))

    def check_trainable(self) -> None:
        if sum(episode.steps > 0 for episode in self.episodes) < 2:
            raise InputError("Training needs at least 2 demonstrations, since one is held out; collect more.")

    @classmethod
    def join(cls, parts: Iterable["Demonstrations"]) -> "Demonstrations":
        """Concatenates `parts`. Frames that would take too much memory stay on disk."""
        episodes: list[Episode] = []
        samples: list[Demonstrations] = []

        def columns() -> Iterator[list[np.ndarray]]:
            for part in parts:
                episodes.extend(part.episodes)
                samples.append(cls([], jax.tree.map(lambda column: column[:0].copy(), part.frames)))
                check_alike([samples[0], samples[-1]])
                yield jax.tree.leaves(part.frames)

        joined = spool.concatenate(columns())
        return cls(episodes, jax.tree.unflatten(jax.tree.structure(samples[0].frames), joined))


def checksums(demos: Demonstrations) -> list[int]:
    """Returns a checksum of each episode's frames."""
    columns = [np.ascontiguousarray(column) for _, column in sorted(demos.frames.columns().items())]
    return [
        functools.reduce(lambda so_far, column: zlib.crc32(column[start:end].data, so_far), columns, 0)
        for start, end in itertools.pairwise(demos.starts)
    ]


def check_alike(sets: Sequence[Demonstrations]) -> None:
    if any(layout(one.frames) != layout(sets[0].frames) for one in sets):
        raise InputError("These episodes differ in their observations or actions; a set holds one environment's.")


def layout(frames: Frames) -> dict[str, str]:
    return {name: f"{column.dtype}{list(column.shape[1:])}" for name, column in frames.columns().items()}
