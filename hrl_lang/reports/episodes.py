"""An episode to look at: its states, and what was said."""

import base64
import dataclasses
import itertools
import os
from collections.abc import Iterable, Mapping

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from hrl_lang import files, trees
from hrl_lang.agents import rollout
from hrl_lang.agents.agent import Agent
from hrl_lang.demos import curation
from hrl_lang.demos.demonstrations import Demonstrations
from hrl_lang.demos.recorder import Recorder
from hrl_lang.envs import success
from hrl_lang.envs.protocol import Environment, Picture, State
from hrl_lang.errors import InputError, check_path
from hrl_lang.progress import printable
from hrl_lang.reports import video
from hrl_lang.training.redistribution import Subgoals

_STEPS_PER_ORDER = 24  # By default, for an agent that cannot tell when an order is done.
_LIVE_FRAMES = 200  # Pictures that must be drawn during play are drawn less often each time this many steps pass.

_ORDER_ENDINGS = _DONE, _GAVE_UP, _NO_MORE = "finished its orders", "gave up an order", "had no more orders"


@dataclasses.dataclass(frozen=True, repr=False)
class Recording:
    """An episode, which a notebook shows as a video, or as its transcript if the environment cannot draw.

    `task`, `steps`, `success`, `episode_return`, `transcript` and `save` are public.
    """

    env: Environment
    task: str
    states: list[State]  # One more than there were steps.
    transcript: list[tuple[int, str]]  # Each sentence, with the step at which it was said.
    success: bool | None  # None if the environment has dense rewards and does not define success.
    episode_return: float
    silence: str = ""  # The caption while nothing has been said.
    failure: str = "ended"
    paid: tuple[float, ...] = ()  # What each step earned for sub-goals, in a run that redistributes its reward.
    pictures: Mapping[int, Picture | None] | None = None  # By step, where states cannot be drawn afterwards.

    @property
    def steps(self) -> int:
        return len(self.states) - 1

    @property
    def verdict(self) -> str:
        if self.failure in _ORDER_ENDINGS and not self.success:
            return f"{self.failure} after {self.steps} steps"
        if self.success is None:
            return f"earned {self.episode_return:.4g} in {self.steps} steps"
        return f"{'solved' if self.success else 'not solved'} in {self.steps} steps"

    @property
    def can_draw(self) -> bool:
        return self.picture(0) is not None

    def __repr__(self) -> str:
        return f"<{self.task}, {self.verdict}>"

    def __str__(self) -> str:
        lines = [f"{step:4}  {printable(text)}" for step, text in self.transcript]
        return "\n".join([*lines, f"{self.task} {self.verdict}"])

    def _repr_html_(self) -> str | None:
        if not self.can_draw:
            return None
        return f'<img alt="An episode" src="data:image/gif;base64,{base64.b64encode(self.gif()).decode()}">'

    def _repr_pretty_(self, printer: "object", cycle: bool) -> None:
        printer.text(str(self))  # type: ignore[attr-defined]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a captioned GIF, or the transcript if `path` ends in .txt."""
        path = check_path("path", path)
        if path.suffix.lower() not in (".gif", ".txt"):
            raise InputError(f"An episode is saved as a video or a transcript, so {path} must end in .gif or .txt.")
        if path.suffix.lower() == ".gif" and not self.can_draw:
            raise InputError(f"{self.task} has no `render` method, so there is no video; save a .txt transcript.")
        path.parent.mkdir(parents=True, exist_ok=True)
        files.write_bytes(path, self.gif() if path.suffix.lower() == ".gif" else f"{self}\n".encode())

    def picture(self, step: int) -> Picture | None:
        if self.pictures is None:
            return self.env.render_video(jax.device_put(self.states[step]))
        return self.pictures[max(drawn for drawn in self.pictures if drawn <= step)]

    def sentence_at(self, step: int) -> str | None:
        return next((text for said_at, text in reversed(self.transcript) if said_at <= step), None)

    def gif(self, speed: int = 1) -> bytes:
        """Shows every `speed`-th step, so 1 is real time."""
        shown = (*range(0, self.steps, speed), self.steps)
        return video.to_gif([self._frame(step, speed) for step in shown], self.env.briefing.step_seconds)

    def _frame(self, step: int, speed: int) -> video.Frame:
        notes, clock = [self.task], [f"step {step}"]
        if speed > 1:
            notes.append(f"{speed} times as fast")
        if self.paid:
            notes.append(f"{sum(self.paid[:step]):.2f} paid for sub-goals")
        if step == self.steps and self.success is None:
            clock.append(f"return {self.episode_return:.4g}")
        elif step == self.steps:
            clock.append(self.env.briefing.won if self.success else self.failure)
        sentence, picture = self.sentence_at(step), self.picture(step)
        return video.Frame(picture, f"“{sentence}”" if sentence else self.silence, ", ".join(notes), ", ".join(clock))


def record(agent: Agent, task: str, seed: int, level: int = 0) -> Recording:
    """Plays the level with this number, of those that evaluation with this seed plays."""
    env = agent.world.make(task)
    if env.is_hosted:
        return _record_live(
            agent, task, rollout.level_keys(agent.world, task, seed, level, 1)[0], [(None, agent.world.time_limit)]
        )
    # Evaluation's whole batch is played, because its code is already compiled when a run writes its report.
    keys, rows = rollout.level_keys(agent.world, task, seed, level, agent.episodes_at_once), []
    for steps in rollout.play(env, agent.pure_policy(env), keys):
        first = jax.device_get(_first_episode(steps))
        rows += [trees.index(first, time) for time in np.flatnonzero(first.running)]
        if rows[-1].outcome.last:
            break
    said = [(step, agent.tokenizer.decode(row.sentence)) for step, row in enumerate(rows) if row.spoke]
    if agent.config.has_standing_orders or agent.subgoals:
        said = [next(turns) for _, turns in itertools.groupby(said, lambda turn: turn[1])]
    played = rollout.played(jax.tree.map(lambda *parts: np.stack(parts), *(row.replace(state=None) for row in rows)))
    return Recording(
        env,
        task,
        [jax.device_get(first_state(env, keys[0])), *(row.state for row in rows)],
        said,
        _verdict(agent, played),
        float(played.rewards.sum()),
        silence=_silence_note(agent),
        failure="not solved" if rows[-1].outcome.terminated else "out of time",
    )


def record_orders(agent: Agent, orders: list[tuple[str, int | None]], task: str, seed: int) -> Recording:
    """Plays the first level of evaluation, with the low level following each sentence for its number of steps."""
    agent.check_follows()
    key = rollout.level_keys(agent.world, task, seed, count=1)[0]
    trial = agent.interactive(agent.world.make(task), key)
    for sentence, _ in orders:
        trial.tell(sentence)  # Refuses a bad one before any work.
    return _record_live(agent, task, key, orders)


def _record_live(
    agent: Agent, task: str, key: PRNGKeyArray, orders: Iterable[tuple[str | None, int | None]]
) -> Recording:
    """Records an episode one step at a time. With an order of None, the agent acts on its own."""
    episode = Recorder(agent.world, task, key)
    env, policy, states = episode.env, agent.interactive(episode.env, key), [episode.state]
    ending = _DONE if agent.subgoals else _NO_MORE
    transcript, pictures = list[tuple[int, str]](), None if env.can_replay else {0: env.render_video(states[0])}
    for sentence, steps in orders:
        policy.tell(None)  # A sentence that is given twice is done twice.
        policy.tell(sentence)
        until_done = steps is None and bool(agent.subgoals)
        for taken in range(agent.world.time_limit if until_done else steps or _STEPS_PER_ORDER):
            if until_done and not episode.outcome.last:
                policy.track(episode.observation)
            if episode.outcome.last or (until_done and not policy.status.doing):
                break
            action = policy.act(episode.observation)
            if policy.sentence != (transcript[-1][1] if transcript else "") or (sentence is not None and not taken):
                transcript.append((episode.steps, policy.sentence))
            episode.step(action)
            states.append(episode.state)
            if pictures and (episode.steps % (1 + episode.steps // _LIVE_FRAMES) == 0 or episode.outcome.last):
                pictures[episode.steps] = env.render_video(episode.state)
        if ending == _DONE and (policy.status.given_up or not until_done):
            ending = _GAVE_UP if policy.status.given_up else _NO_MORE
    played, outcome = episode.played, episode.outcome
    failure = "not solved" if outcome.terminated else "out of time" if outcome.truncated else ending
    verdict, earned = _verdict(agent, played), float(played.rewards.sum())
    return Recording(env, task, states, transcript, verdict, earned, _silence_note(agent), failure, pictures=pictures)


def _verdict(agent: Agent, played: success.Played) -> bool | None:
    return success.by_task({"": [played]}, agent.world.success).get("", [None])[0]


def _silence_note(agent: Agent) -> str:
    return "" if "low" in agent.params else "(a flat agent does not speak)"


def replay(demos: Demonstrations, number: int) -> Recording:
    """A stored episode, with what its Setter said."""
    single = curation.select(demos, [number])
    if (drawable := single.frames.replay()) is None:
        raise InputError("This set holds observations, which cannot be drawn; `demos list` shows what it has.")
    (episode,), env, states = single.episodes, drawable[0], jax.device_get(drawable[1])
    each = [trees.index(states, step) for step in range(episode.steps + 1)]
    return Recording(env, episode.task, each, episode.transcript, episode.success, float(single.frames.reward.sum()))


def with_payments(recording: Recording, subgoals: Subgoals) -> Recording:
    observe = jax.jit(recording.env.event_observer.observe)
    seen = jax.tree.map(lambda *rows: np.stack(rows), *map(observe, recording.states))
    return dataclasses.replace(recording, paid=tuple(subgoals.paid_along(seen).tolist()))


first_state = jax.jit(lambda env, key: env.start(key))
_first_episode = jax.jit(lambda steps: trees.index(steps, 0))
