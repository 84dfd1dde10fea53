"""Whether a device computes what the CPU does, and how far it gets in learning from pixels."""

import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray, PyTree

import align
import hrl_lang
from experiments.benchmarks import commands
from experiments.benchmarks.timing import Results
from hrl_lang import envs

_LEVELS, _STEPS = 64, 4
_TOLERANCE = 0.02  # Of a value, relative to the largest of its array. Matrix units round their inputs.
_MOST_DIFFERING = 0.01  # Rounding moves the pixels on an edge, and objects at the edge of the view.
_SECONDS_TO_STOP = 15
# The `gpu` preset, with less for the host to prepare, and a schedule that can end in minutes.
_BRIEF = {"demos.episodes": 24576, "low.drills": 0, "low.rewordings": 0, "low.updates": 4000, "high.updates": 3000}
_TINY = {"agent": "flat", "flat.network.encoder": "conv", "flat.w_rl": 0, "env.observation": "pixels"}
_TINY |= {"env.tasks": "KeyChoice", "env.height": 18, "env.width": 24}


def agreement(_: bool) -> Results:
    """The share of each result's values that differ between the CPU and the default device."""
    agent, rng = hrl_lang.load(), np.random.default_rng(0)
    world, camera = (envs.make(envs.TASKS, observation) for observation in ("objects", "pixels"))
    low, sentence = agent.network("low"), agent.tokenizer.encode(["pick up the red key"])
    pssm, events = rng.random((20, 150), np.float32), rng.integers(-1, 20, (300, 50), np.int32)

    def play(key: PRNGKeyArray) -> PyTree:
        actions = jax.vmap(world.sample_action)(jax.random.split(key, _STEPS))
        state, timesteps = jax.lax.scan(world.step, world.start(key), actions)
        return timesteps.observation, camera.observe(state)

    def log_likelihood(params: PyTree, seen: PyTree) -> Array:
        network = low.bind(params)
        heard = network.encode_sentence(jnp.repeat(sentence, _STEPS, axis=0))
        _, features = network(network.blank_memory(), seen, jnp.zeros(_STEPS, bool), heard)
        return network.policy.log_prob(features, jnp.ones((_STEPS, *world.action_spec.shape), np.int32)).sum()

    played = _on_both(lambda: jax.vmap(play)(jax.random.split(jax.random.key(0), _LEVELS)))
    seen, params = jax.tree.map(lambda part: part[0], played[0][0]), jax.device_get(agent.params["low"])
    pairs = {
        "objects": [objects for objects, _ in played],
        "pixels": [pixels for _, pixels in played],
        "gradients": _on_both(lambda params: jax.grad(log_likelihood)(params, seen), params),
        "prefix_scores": _on_both(align.prefix_scores, pssm, events),
    }
    shares = {f"{name}_differing": _differing(*pair) for name, pair in pairs.items()}
    yield from shares.items()
    yield "agrees", max(shares.values()) <= _MOST_DIFFERING
    yield "is_accelerator", jax.default_backend() != "cpu"


def training(seconds: float, tiny: bool) -> Results:
    """Each stage's speed, and the latest success on unseen levels, when the run ends or the time does."""
    with tempfile.TemporaryDirectory() as folder:
        out, started = Path(folder, "run"), time.monotonic()
        line = commands.train_line(out, *(("debug", _TINY) if tiny else ("gpu", _BRIEF)))
        with contextlib.suppress(subprocess.TimeoutExpired):
            subprocess.run(line, check=True, stdout=sys.stderr, timeout=max(0, seconds - _SECONDS_TO_STOP))
        yield "seconds", time.monotonic() - started
        rows = commands.read_metrics(out) if (out / "metrics.jsonl").exists() else []
    for stage, last in {row["stage"]: row for row in rows}.items():
        rates = [row["updates_per_second"] for row in rows if row["stage"] == stage]
        yield from {f"{stage}_updates": last["update"], f"{stage}_updates_per_second": statistics.median(rates)}.items()
    yield from {name: value for row in rows for name, value in row.items() if name.startswith("success/")}.items()


def _on_both(function: Callable[..., PyTree], *arguments: PyTree) -> list[PyTree]:
    results = []
    for device in (jax.devices("cpu")[0], jax.devices()[0]):
        with jax.default_device(device):
            results.append(jax.device_get(jax.jit(function)(*arguments)))
    return results


def _differing(expected: PyTree, actual: PyTree) -> float:
    def differs(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return ~np.isclose(a, b, rtol=0, atol=_TOLERANCE * np.abs(a).max()).ravel()

    return float(np.concatenate(jax.tree.leaves(jax.tree.map(differs, expected, actual))).mean())
