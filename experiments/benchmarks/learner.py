"""Our learner beside rejax's PPO on a task of Gymnax's: seconds to a fixed return, compilation included.

Both train in calls of the same number of steps, and are judged after each by the mean return of sampled episodes, which
is not timed. Both have the same width, rollouts and schedule, and the best of three rates on a seed of its own.
"""

import itertools
import time
from collections.abc import Callable, Iterator

import jax
import rejax

from experiments.benchmarks.timing import Results
from hrl_lang.agents.agent import Agent
from hrl_lang.envs import worlds
from hrl_lang.envs.adapters.gymnax import from_gymnax
from hrl_lang.language.tokenizer import Tokenizer
from hrl_lang.training import evaluation, optimizer, settings, stage

_TASK, _GOAL = "Breakout-MinAtar", 10.0
_ENVS, _UNROLL, _WIDTH = 32, 32, 64
_UPDATES_PER_CALL, _MOST_CALLS, _EPISODES = 64, 30, 128
_EPOCHS, _MINIBATCHES = 4, 4  # Of PPO.
_SEEDS, _TUNING_SEED = (1, 2, 3), 0
_RATES = {"ours": (1e-3, 3e-3, 1e-2), "rejax": (3e-4, 1e-3, 3e-3)}  # Muon takes higher ones than Adam.
_BEST_RATES = {"ours": 3e-3, "rejax": 3e-3}  # By `tune`.

Training = Iterator[Callable[[], float]]  # Each step trains for one call, and gives what judges the result.


def race(tiny: bool) -> Results:
    for seed, (name, rate) in itertools.product(_SEEDS[: 1 if tiny else None], _BEST_RATES.items()):
        yield from ((f"{name}_seed_{seed}_{measure}", value) for measure, value in _run(name, rate, seed, tiny))


def tune(tiny: bool) -> Results:
    for name, rate in [(name, rate) for name, rates in _RATES.items() for rate in rates][: 1 if tiny else None]:
        yield from ((f"{name}_rate_{rate}_{measure}", value) for measure, value in _run(name, rate, _TUNING_SEED, tiny))


def _run(name: str, rate: float, seed: int, tiny: bool) -> Results:
    """To the goal, or to the last call."""
    jax.config.update("jax_enable_compilation_cache", False)
    jax.clear_caches()
    calls, started = [], time.perf_counter()
    for judge in itertools.islice({"ours": _ours, "rejax": _rejax}[name](rate, seed), 1 if tiny else _MOST_CALLS):
        calls.append(time.perf_counter() - started)
        if (mean_return := judge()) >= _GOAL:
            break
        started = time.perf_counter()
    steps = len(calls) * _UPDATES_PER_CALL * _ENVS * _UNROLL
    yield from {"seconds": sum(calls), "first_call_seconds": calls[0], "steps": steps, "return": mean_return}.items()


def _ours(rate: float, seed: int) -> Training:
    flat = {"w_bc": 0, "network.encoder": "generic", "network.width": _WIDTH, "network.memory": 8}
    flat |= {"learning_rate": rate, "envs": _ENVS, "unroll": _UNROLL, "updates": _MOST_CALLS * _UPDATES_PER_CALL}
    config = settings.build("custom", {"agent": "flat"} | {f"flat.{key}": value for key, value in flat.items()})
    agent = Agent(config, worlds.open_world(config.env, from_gymnax(_TASK)), Tokenizer.fit([], 320), {}, 2)
    learner, env = stage.learner_for(agent, "flat"), agent.world.make()
    state = learner.start(env, jax.random.key(seed))

    def judge() -> float:
        return evaluation.evaluate(agent.with_params("flat", state.params), _EPISODES, seed).returns[
            agent.world.tasks[0]
        ]

    while True:
        state, _ = jax.block_until_ready(learner.train(state, env, None, _UPDATES_PER_CALL, True))
        yield judge


def _rejax(rate: float, seed: int) -> Training:
    ppo = rejax.PPO.create(
        env=_TASK,
        agent_kwargs={"hidden_layer_sizes": (_WIDTH, _WIDTH)},
        num_envs=_ENVS,
        num_steps=_UNROLL,
        num_epochs=_EPOCHS,
        num_minibatches=_MINIBATCHES,
        learning_rate=optimizer.schedule(rate, _MOST_CALLS * _UPDATES_PER_CALL * _EPOCHS * _MINIBATCHES),
        max_grad_norm=0.5,
    )
    train = jax.jit(lambda state: jax.lax.fori_loop(0, _UPDATES_PER_CALL, lambda _, so: ppo.train_iteration(so), state))
    mean_return = jax.jit(lambda state: ppo.eval_callback(ppo, state, jax.random.PRNGKey(seed))[1].mean())
    state = jax.jit(ppo.init_state)(jax.random.PRNGKey(seed))

    def judge() -> float:
        return float(mean_return(state))

    while True:
        state = jax.block_until_ready(train(state))
        yield judge
