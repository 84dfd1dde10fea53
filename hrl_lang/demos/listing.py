"""Lists a demonstration set as tables. Each table yields its header first."""

import collections
from collections.abc import Callable, Iterator, Mapping

from hrl_lang.demos import curation, roster
from hrl_lang.demos.demonstrations import Demonstrations, Episode, Player, Utterance

Rows = Iterator[tuple[object, ...]]


def _episodes(demos: Demonstrations) -> Rows:
    yield "episode", "task", "goal", "setter", "solver", "overruler", "steps", "seconds", "sentences", "success"
    for number, (episode, end) in enumerate(zip(demos.episodes, demos.starts[1:], strict=True)):
        players = map(_label, (episode.setter, episode.solver, episode.overruler))
        sizes = episode.steps, f"{demos.frames.seconds[end - 1]:.1f}", len(episode.utterances)
        yield number, episode.task, episode.goal, *players, *sizes, "yes" if episode.success else "no"


def brief(episodes: Mapping[str, Episode]) -> Rows:
    """Lists episodes by their location, without needing their frames."""
    yield "episode", "task", "setter", "solver", "overruler", "steps", "sentences"
    for place, episode in episodes.items():
        players = map(_label, (episode.setter, episode.solver, episode.overruler))
        yield place, episode.task, *players, episode.steps, len(episode.utterances)


def _people(demos: Demonstrations) -> Rows:
    columns = "episodes", "as_setter", "as_solver", "as_overruler", "steps", "sentences", "successes"
    yield "person", *columns
    counts: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for episode in demos.episodes:
        for name in curation.names_in(episode):
            counts[name].update(episodes=1, steps=episode.steps, successes=int(episode.success))
        parts = [(f"as_{role}", getattr(episode, role)) for role in ("setter", "solver", "overruler")]
        for column, player in [*parts, *(("sentences", _speaker(episode, said)) for said in episode.utterances)]:
            if player and player.kind == "person":
                counts[roster.tidy(player.name)][column] += 1
    for name, count in sorted(counts.items()):
        yield name, *(count[column] for column in columns)


def _sentences(demos: Demonstrations) -> Rows:
    yield "episode", "step", "seconds", "role", "speaker", "text"
    for number, episode in enumerate(demos.episodes):
        for said in episode.utterances:
            yield number, said.step, f"{said.seconds:.1f}", said.role, _label(_speaker(episode, said)), said.text


def _consents(demos: Demonstrations) -> Rows:
    yield "person", "consented_at", "text"
    yield from sorted({(p.name, p.consented_at, p.consent) for episode in demos.episodes for p in episode.people})


def _speaker(episode: Episode, said: Utterance) -> Player | None:
    return episode.overruler if said.overrules else episode.setter if said.role == "setter" else episode.solver


def _label(player: Player | None) -> str:
    """Returns a player's label. Scripts and agents are in brackets, which no pseudonym can contain."""
    if player is None or player.kind == "person":
        return player.name if player else ""
    return f"({' '.join([player.kind, player.name]).strip()})"


TABLES: dict[str, Callable[[Demonstrations], Rows]] = {
    "episode": _episodes,
    "person": _people,
    "sentence": _sentences,
    "consent": _consents,
}
