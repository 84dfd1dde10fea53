"""Steps a second of the key and gate world, beside Miniworld's."""

import time
from collections.abc import Callable

import jax
import jax.numpy as jnp

from experiments.benchmarks.timing import Results, race
from hrl_lang import envs, progress

_STEPS_PER_CALL, _TIME_LIMIT = 16, 320


def steps(tiny: bool) -> Results:
    frames, objects = (2, 2) if tiny else (32, 1000) if jax.default_backend() == "cpu" else (4096, 262144)
    worlds = {
        "objects": (envs.make(envs.TASKS, "objects"), objects),
        "64x64": (envs.make(envs.TASKS, "pixels", height=64, width=64), frames),
        "96x72": (envs.make(envs.TASKS, "pixels", height=72, width=96), frames),
    }
    yield from _rates(worlds, {}, tiny)


def beside_miniworld(tiny: bool) -> Results:
    """Miniworld is one environment, so ours is measured alone too."""
    world = envs.make(envs.TASKS, "pixels", height=64, width=64)
    peers = {"miniworld": peer} if not tiny and (peer := _miniworld()) else {}
    yield from _rates({"alone": (world, 1), "batch_of_32": (world, 32)}, peers, tiny)


def _rates(worlds: dict[str, tuple[envs.Environment, int]], peers: dict[str, Callable], tiny: bool) -> Results:
    contenders = dict(peers)
    for name, (world, batch) in worlds.items():
        contenders[name], compiling = _ours(world, batch)
        yield f"{name}_compile_seconds", compiling
    for name, rate in race(contenders, tiny).items():
        yield f"{name}_steps_per_second", rate * _STEPS_PER_CALL * (worlds[name][1] if name in worlds else 1)


def _ours(world: envs.Environment, batch: int) -> tuple[Callable[[], None], float]:
    """Random actions with auto-reset. Every observation is returned, so XLA cannot skip drawing any."""
    env = envs.AutoReset(world)

    def roll_out(state: object, key: jax.Array, _: object) -> tuple:
        key, actions_key = jax.random.split(key)
        actions = jax.vmap(jax.vmap(env.sample_action))(jax.random.split(actions_key, (_STEPS_PER_CALL, batch)))
        state, timesteps = jax.lax.scan(jax.vmap(env.step), state, actions)
        return state, key, timesteps

    key = jax.random.key(0)
    state = jax.jit(jax.vmap(env.start))(jax.random.split(jax.random.key(1), batch))
    # Episodes of all ages, or random actions would bring them all to the time limit in the same step.
    state = state.replace(inner=state.inner.replace(time=jax.random.randint(key, (batch,), 0, _TIME_LIMIT)))
    started = time.perf_counter()
    # Each call writes over the last one's timesteps, or the system's paging would be timed too.
    timesteps = jax.tree.map(jnp.zeros_like, jax.eval_shape(roll_out, state, key, None)[2])
    compiled = jax.jit(roll_out, donate_argnums=2, keep_unused=True).lower(state, key, timesteps).compile()

    def call() -> None:
        nonlocal state, key, timesteps
        state, key, timesteps = jax.block_until_ready(compiled(state, key, timesteps))

    return call, time.perf_counter() - started


def _miniworld() -> Callable[[], None] | None:
    """One process of its task that is most like ours: a room with five objects to pick up."""
    try:
        import gymnasium
        import miniworld  # noqa: F401  Registers the environments.

        env = gymnasium.make("MiniWorld-PickupObjects-v0", obs_width=64, obs_height=64)
    except Exception as error:  # pyglet has several ways to say that there is no display.
        progress.note(f"Miniworld is left out ({error}); install '.[benchmarks]', and use `xvfb-run -a` on a server.")
        return None
    env.reset(seed=0)
    env.action_space.seed(0)

    def call() -> None:
        for _ in range(_STEPS_PER_CALL):
            _, _, terminated, truncated, _ = env.step(env.action_space.sample())
            if terminated or truncated:
                env.reset()

    return call
