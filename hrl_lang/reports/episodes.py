"""Records an episode, and draws it as a captioned animation."""

import base64
import dataclasses
import io
import itertools
import os
import textwrap
from pathlib import Path

import jax
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from hrl_lang import files, trees
from hrl_lang.agents import rollout
from hrl_lang.agents.agent import Agent, make_world
from hrl_lang.agents.hierarchy import Hierarchy
from hrl_lang.demos import curation
from hrl_lang.demos.frames import Frames
from hrl_lang.demos.store import Demonstrations
from hrl_lang.envs.keygate import actions, camera, layout, view
from hrl_lang.envs.keygate.env import KeyGate
from hrl_lang.envs.keygate.scene import Scene
from hrl_lang.errors import InputError
from hrl_lang.language import STEPS_PER_SENTENCE
from hrl_lang.training import evaluation
from hrl_lang.training.subgoals import Plan

_HEIGHT, _BAR, _GAP, _MARGIN = 216, 52, 4, 12
_VIEW_WIDTH = _HEIGHT * 4 // 3
_MAP_WIDTH = round(_HEIGHT * layout.LENGTH / (2 * layout.HALF_WIDTH))
_WIDTH = _VIEW_WIDTH + _GAP + _MAP_WIDTH
_BACKGROUND, _TEXT, _FAINT = (24, 26, 32), (255, 255, 255), (160, 166, 180)
_FONT = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
_FINAL_PAUSE_MS = 1500


@dataclasses.dataclass(frozen=True, repr=False)
class Recording:
    """An episode, which a notebook shows as a video. `task`, `steps`, `success`, `transcript` and `save` are public."""

    task: str
    scenes: list[Scene]  # One more than there were steps.
    transcript: list[tuple[int, str]]  # Each sentence, with the step at which it was said.
    success: bool
    silence: str = "(a flat agent does not speak)"  # The caption while nothing has been said.
    failure: str = "out of time"
    paid: tuple[float, ...] = ()  # What each step earned for sub-goals, in a run that redistributes its reward.

    @property
    def steps(self) -> int:
        return len(self.scenes) - 1

    def __repr__(self) -> str:
        return f"<{self.task}, {'solved' if self.success else 'not solved'} in {self.steps} steps>"

    def _repr_html_(self) -> str:
        return f'<img alt="An episode" src="data:image/gif;base64,{base64.b64encode(to_gif(self)).decode()}">'

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a captioned GIF."""
        path = Path(path).expanduser()
        if path.suffix.lower() != ".gif":
            raise InputError(f"An episode is saved as a GIF, so {path} must end in .gif.")
        path.parent.mkdir(parents=True, exist_ok=True)
        files.write_bytes(path, to_gif(self))

    def sentence_at(self, step: int) -> str | None:
        return next((text for said_at, text in reversed(self.transcript) if said_at <= step), None)


def record(agent: Agent, task: str, seed: int) -> Recording:
    """Plays the first level that evaluation with this seed plays."""
    env = agent.environment(task)
    # Evaluation's whole batch is played, because its code is already compiled when a run writes its report.
    keys = evaluation.level_keys(seed, task)
    scenes = [jax.device_get(_first_scene(make_world(agent.config, task), keys[0]))]
    transcript, success = [], False
    decisions = (trees.index(jax.device_get(decision), 0) for decision in rollout.play(env, *agent.policy, keys))
    for decision in itertools.takewhile(lambda decision: decision.running, decisions):
        now = len(scenes) - 1
        if "high" in agent.params:
            transcript.append((now, agent.tokenizer.decode(decision.action)))
        scenes += [trees.index(decision.path.scene, step) for step in range(decision.path.time[-1] - now)]
        success = bool(decision.outcome.reward > 0)
    return Recording(task, scenes, transcript, success)


def with_payments(recording: Recording, plan: Plan) -> Recording:
    observations = view.along(jax.tree.map(lambda *moments: np.stack(moments), *recording.scenes))
    return dataclasses.replace(recording, paid=tuple(plan.paid_along(observations).tolist()))


def record_orders(agent: Agent, orders: list[tuple[str, int]], task: str, seed: int) -> Recording:
    """The same level, with the low level following each sentence for its number of steps."""
    env, sentences = agent.hierarchy(task), [agent.tokens_of(sentence) for sentence, _ in orders]
    state = jax.jit(Hierarchy.start)(env, evaluation.level_keys(seed, task, count=1)[0])
    scenes, transcript = [jax.device_get(state.world.scene)], []
    for (sentence, steps), tokens in zip(orders, sentences, strict=True):
        transcript.append((len(scenes) - 1, sentence))
        for _ in range(steps):
            state, outcome, _ = _follow(env, state, tokens, 1)
            scenes.append(jax.device_get(state.world.scene))
            if outcome.last:
                return Recording(task, scenes, transcript, bool(outcome.terminated))
    return Recording(task, scenes, transcript, False, failure="no more orders")


def transcribe(agent: Agent, seed: int) -> list[tuple[int, str]]:
    """What the high level says in the first evaluation level of an environment that cannot be drawn."""
    (task,) = agent.tasks
    decisions = rollout.play(agent.environment(task), *agent.policy, evaluation.level_keys(seed, task))
    said = (decision.action[0] for decision in itertools.takewhile(lambda decision: decision.running[0], decisions))
    return [(turn * STEPS_PER_SENTENCE, agent.tokenizer.decode(tokens)) for turn, tokens in enumerate(said)]


def replay(demos: Demonstrations, number: int) -> Recording:
    """A stored episode, with what its Setter said."""
    if not isinstance(demos.frames, Frames):
        raise InputError("Only the key and gate tasks can be drawn; `demos list` shows other sets.")
    single = curation.select(demos, [number])
    (episode,) = single.episodes
    scenes = jax.device_get(jax.jit(jax.vmap(Frames.scene))(single.frames))
    transcript = [(said.step, said.text) for said in episode.utterances if said.role == "setter"]
    return Recording(
        episode.task,
        [trees.index(scenes, step) for step in range(episode.steps + 1)],
        sorted(transcript, key=lambda said: said[0]),
        episode.success,
        silence="",
        failure="ended",
    )


def to_gif(recording: Recording, speed: int = 1) -> bytes:
    """The first-person and top-down views side by side, above the current sentence. A `speed` of 1 is real time."""
    frames = [_draw(recording, step, speed) for step in (*range(0, recording.steps, speed), recording.steps)]
    # One palette for all frames keeps colours from flickering, and the file small.
    sample = np.concatenate([np.asarray(frame) for frame in (*frames[:: max(1, len(frames) // 12)], frames[-1])])
    palette = Image.fromarray(sample).quantize(255, Image.Quantize.MAXCOVERAGE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    durations = [round(1000 * actions.STEP_SECONDS)] * len(rest) + [_FINAL_PAUSE_MS]
    gif = io.BytesIO()
    first.save(gif, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    return gif.getvalue()


_follow = jax.jit(Hierarchy.follow, static_argnums=3)


@jax.jit
def _first_scene(world: KeyGate, key: jax.Array) -> Scene:
    return world.start(key).scene


@jax.jit
def _views(scene: Scene) -> tuple[jax.Array, jax.Array]:
    return camera.render(scene, _HEIGHT, _VIEW_WIDTH), camera.render_top_down(scene, _HEIGHT, _MAP_WIDTH)


def _draw(recording: Recording, step: int, speed: int) -> Image.Image:
    frame = Image.new("RGB", (_WIDTH, _HEIGHT + _BAR), _BACKGROUND)
    for picture, left in zip(_views(recording.scenes[step]), (0, _VIEW_WIDTH + _GAP), strict=True):
        frame.paste(Image.fromarray(np.asarray(picture)), (left, 0))
    pen, small = ImageDraw.Draw(frame), ImageFont.truetype(_FONT, 11)
    sentence = recording.sentence_at(step)
    caption = recording.silence if sentence is None else f"“{textwrap.shorten(sentence, 62, placeholder='…')}”"
    pen.text((_MARGIN, _HEIGHT + 7), caption, _TEXT, ImageFont.truetype(_FONT, 17))
    paid = f", {sum(recording.paid[:step]):.2f} paid for sub-goals" if recording.paid else ""
    haste = f", {speed} times as fast" * (speed > 1)
    pen.text((_MARGIN, _HEIGHT + 33), recording.task + haste + paid, _FAINT, small)
    ending = "" if step < recording.steps else ", apple eaten" if recording.success else f", {recording.failure}"
    pen.text((_WIDTH - _MARGIN, _HEIGHT + 33), f"step {step}{ending}", _FAINT, small, anchor="ra")
    return frame
