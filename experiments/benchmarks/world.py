"""Steps per second of the key and gate world, beside Miniworld's in the same run.

    python -m experiments.benchmarks.world [--csv=FILE]

Miniworld needs the `benchmarks` extra and a display, which `xvfb-run -a` supplies on a server.
"""

import csv
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import jax
from absl import app, flags

from hrl_lang import envs
from hrl_lang.training.run import describe_device

_SECONDS = flags.DEFINE_float("seconds", 2.0, "How long each timing lasts.")
_REPEATS = flags.DEFINE_integer("repeats", 5, "Timings of each case; the median is reported.", lower_bound=1)
_BATCH = flags.DEFINE_integer("batch", None, "Environments side by side. The default suits the device.", lower_bound=1)
_MINIWORLD = flags.DEFINE_boolean("miniworld", True, "Time Miniworld too.")
_CSV = flags.DEFINE_string("csv", None, "A file for the results.")
_STEPS_PER_CALL = 16


class Result(NamedTuple):
    case: str
    batch: int
    compile_seconds: float
    steps_per_second: int
    slowest: int
    fastest: int


def _measure(case: str, batch: int, compile_seconds: float, call: Callable[[], None]) -> Result:
    call()
    rates = []
    for _ in range(_REPEATS.value):
        started, calls = time.perf_counter(), 0
        while not calls or time.perf_counter() - started < _SECONDS.value:
            call()
            calls += 1
        rates.append(round(calls * batch * _STEPS_PER_CALL / (time.perf_counter() - started)))
    return Result(case, batch, round(compile_seconds, 1), round(statistics.median(rates)), min(rates), max(rates))


def time_ours(case: str, batch: int, world: envs.Environment) -> Result:
    """Random actions with auto-reset. Every observation is returned, so XLA cannot skip drawing any."""
    env = envs.AutoReset(world)

    def roll_out(state: object, key: jax.Array) -> tuple:
        key, actions_key = jax.random.split(key)
        actions = jax.vmap(jax.vmap(env.sample_action))(jax.random.split(actions_key, (_STEPS_PER_CALL, batch)))
        state, timesteps = jax.lax.scan(jax.vmap(env.step), state, actions)
        return state, key, timesteps

    key = jax.random.key(0)
    state = jax.jit(jax.vmap(env.start))(jax.random.split(jax.random.key(1), batch))
    started = time.perf_counter()
    compiled = jax.jit(roll_out).lower(state, key).compile()

    def call() -> None:
        nonlocal state, key
        state, key, _ = jax.block_until_ready(compiled(state, key))

    return _measure(case, batch, time.perf_counter() - started, call)


def time_miniworld() -> Result:
    """One process of its task that is most like ours: a room with five objects to pick up."""
    try:
        import gymnasium
        import miniworld  # noqa: F401  Registers the environments.

        env = gymnasium.make("MiniWorld-PickupObjects-v0", obs_width=64, obs_height=64)
    except Exception as error:  # pyglet has several ways to say that there is no display.
        sys.exit(f"Miniworld did not start ({error}); install '.[benchmarks]' and use xvfb-run, or pass --nominiworld.")
    env.reset(seed=0)
    env.action_space.seed(0)

    def call() -> None:
        for _ in range(_STEPS_PER_CALL):
            _, _, terminated, truncated, _ = env.step(env.action_space.sample())
            if terminated or truncated:
                env.reset()

    return _measure("miniworld 64x64", 1, 0.0, call)


def main(_: list[str]) -> None:
    on_cpu = jax.default_backend() == "cpu"
    frames, objects = (_BATCH.value or size for size in ((32, 1024) if on_cpu else (4096, 262144)))
    peer = time_miniworld() if _MINIWORLD.value else None
    results = [
        time_ours("objects", objects, envs.make(envs.TASKS, "objects")),
        time_ours("pixels 64x64", frames, envs.make(envs.TASKS, "pixels", height=64, width=64)),
        time_ours("pixels 96x72", frames, envs.make(envs.TASKS, "pixels", height=72, width=96)),
        *([peer] if peer else []),
    ]
    print(f"On {describe_device()}, JAX {jax.__version__}:")
    for result in results:
        print(f"{result.case:<16} {result.steps_per_second:>12,} steps/s  ({result.slowest:,} to {result.fastest:,})")
    if peer:
        print(f"At 64x64, {results[1].steps_per_second / peer.steps_per_second:.1f} times Miniworld's rate.")
    if _CSV.value:
        with Path(_CSV.value).open("w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows([Result._fields, *results])


if __name__ == "__main__":
    app.run(main)
