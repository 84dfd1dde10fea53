"""One level being played live: it steps, draws and keeps the frames. Every method here blocks on JAX."""

import io
import time
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, UInt8
from PIL import Image

from hrl_lang import envs
from hrl_lang.demos.frames import Frames
from hrl_lang.envs.keygate import actions, camera, geometry
from hrl_lang.envs.keygate.env import KeyGate, KeyGateState
from hrl_lang.envs.keygate.scene import NONE, Scene

HEIGHT, WIDTH = 360, 480


class Status(NamedTuple):
    success: bool = False
    out_of_time: bool = False
    settling: bool = False  # Something is falling, or a gate is sinking.
    holding: bool = False
    can_grab: bool = False


class World:
    def __init__(self, env: KeyGate, key: PRNGKeyArray) -> None:
        self._env, self._began = env, time.monotonic()
        self._state = jax.device_get(_start(env, key))
        self._before = self.scene
        self._frames: list[Frames] = []
        self.task, self.status = envs.TASKS[self._state.task], Status()

    @property
    def scene(self) -> Scene:
        return self._state.scene

    @property
    def steps(self) -> int:
        return len(self._frames)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def step(self, action: Int[np.ndarray, "10"]) -> bool:
        """Tells whether the picture has changed."""
        self._before = self.scene
        self._state, frame, status = jax.device_get(_step(self._env, self._state, action, self.seconds))
        self._frames.append(frame)
        self.status = Status(*map(bool, status))
        return not jax.tree.all(jax.tree.map(np.array_equal, self._before, self.scene))

    def picture(self, progress: float = 1.0) -> bytes:
        """A JPEG of the view when the last step had got as far as `progress`."""
        file = io.BytesIO()
        Image.fromarray(np.asarray(_draw(self._before, self.scene, progress))).save(file, "JPEG", quality=85)
        return file.getvalue()

    def frames(self) -> Frames:
        _, final, _ = jax.device_get(_step(self._env, self._state, actions.IDLE, self.seconds))
        final = final.replace(reward=np.float32(0))
        return jax.tree.map(lambda *rows: np.stack(rows), *self._frames, final)


@jax.jit
def _start(env: KeyGate, key: PRNGKeyArray) -> KeyGateState:
    return env.start(key)


@jax.jit
def _step(
    env: KeyGate, state: KeyGateState, action: Int[Array, "10"], seconds: Float[Array, ""]
) -> tuple[KeyGateState, Frames, tuple[Bool[Array, ""], ...]]:
    after, outcome = env.advance(state, action)
    opening, holding = after.scene.gate_opening, after.scene.held != NONE
    falling = (after.motion.fall_speed > 0) | jnp.any(after.scene.key_present & (after.motion.key_fall_speed > 0))
    settling = falling | jnp.any((opening > 0) & (opening < 1))
    grabbing, _ = env.advance(after, actions.encode(actions.Controls(grab=1)))
    status = outcome.terminated, outcome.truncated, settling, holding, ~holding & (grabbing.scene.held != NONE)
    return after, Frames.of(state.scene, seconds, action, action, outcome.reward), status


@jax.jit
def _draw(before: Scene, after: Scene, progress: Float[Array, ""]) -> UInt8[Array, "height width 3"]:
    def between(old: Array, new: Array) -> Array:
        return old + progress * (new - old) if jnp.issubdtype(new.dtype, jnp.floating) else new

    # A key's angles are wrapped, and it must turn the short way.
    before = before.replace(key_angles=after.key_angles - geometry.wrap(after.key_angles - before.key_angles))
    return camera.render(jax.tree.map(between, before, after), HEIGHT, WIDTH)
