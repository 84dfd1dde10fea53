"""The time and memory that training takes."""

import dataclasses
import itertools
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

import jax

import hrl_lang
from experiments.benchmarks.timing import Results, race, seconds
from hrl_lang import envs
from hrl_lang.demos import batching
from hrl_lang.envs import registry, worlds
from hrl_lang.players import scripted
from hrl_lang.subgoals import alignment
from hrl_lang.training import folder as run_files
from hrl_lang.training import metrics, stage
from hrl_lang.training import settings as configs

_HRL_LANG = str(Path(sys.executable).with_name("hrl-lang"))


def command(preset: str, settings: Mapping[str, object], tiny: bool) -> Results:
    """`hrl-lang train` from start to end, with an empty compilation cache."""
    flags = ["--preset=debug"] if tiny else [f"--preset={preset}", *(f"--config.{k}={v}" for k, v in settings.items())]
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "run")
        variables = os.environ | ({} if tiny else {"JAX_COMPILATION_CACHE_DIR": f"{folder}/cache"})
        line = [_HRL_LANG, "train", f"--out={out}", *flags]
        yield "seconds", seconds(lambda: subprocess.run(line, env=variables, check=True, stdout=sys.stderr))
        yield "peak_gb", resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
        yield from phases(out)
        yield from run_files.read_evaluation(out).success.items()


def phases(out: Path) -> Results:
    """Where an unbroken run's time went, from its metrics and from when its files were written."""
    written = {path.name: path.stat().st_mtime for path in out.iterdir()}
    trained = max(time for name, time in written.items() if name.endswith(".npz"))
    yield "demonstrations_seconds", written[run_files.TOKENIZER] - written[run_files.HEADER]
    rows, compiling, rest = metrics.read(out), 0.0, trained - written[run_files.TOKENIZER]
    for (role, with_rl), group in itertools.groupby(rows, lambda row: (row["stage"], "policy_loss" in row)):
        per_call = next(row["update"] for row in rows if row["stage"] == role)
        calls = [per_call / row["updates_per_second"] for row in group]
        usual = statistics.median(calls[1:] or calls)  # The first also compiles.
        yield f"{role}_{'rl' if with_rl else 'cloning'}_seconds", usual + sum(calls[1:])
        compiling, rest = compiling + calls[0] - usual, rest - sum(calls)
    yield "compiling_updates_seconds", compiling
    yield "set_up_and_curves_seconds", rest
    yield "evaluation_seconds", written[run_files.EVALUATION] - trained
    yield "report_seconds", written[run_files.REPORT] - written[run_files.EVALUATION]


def answers(tiny: bool) -> Results:
    """How soon the commands say something."""

    def answer(*line: str) -> Callable[[], object]:
        return lambda: subprocess.run(line, capture_output=True, check=False)

    contenders = {
        "help": answer(_HRL_LANG, "train", "--help"),
        "mistake": answer(_HRL_LANG, "train", "--out=unused", "--config.high.updates=many"),
        "align_help": answer(str(Path(_HRL_LANG).with_name("align-rudder")), "fit", "--help"),
    }
    yield from ((f"{name}_seconds", 1 / rate) for name, rate in race(contenders, tiny).items())


def redistribution(tiny: bool) -> Results:
    """The shipped high level's updates in KeyChain, with and without sub-goals from ten demonstrations."""
    config = configs.build("cpu", {"env.tasks": registry.CHAIN, "redistribution.demos": 10})
    agent = dataclasses.replace(hrl_lang.load(), config=config, world=worlds.open_world(config.env))
    demos, learner, world = scripted.solved_chains(10, 0, 3), stage.learner_for(agent, "high"), agent.world.make()
    (corpus,) = batching.corpora(demos, [range(10)], agent.tokenizer, world, config.turn)
    batches = jax.device_put(learner.read(corpus, range(4)))
    with tempfile.TemporaryDirectory() as folder:
        alignment.find(Path(folder), agent, demos, seed=0)
        subgoals = alignment.read(Path(folder), agent)
    assert subgoals

    def updates(env: envs.Environment) -> Callable[[], object]:
        # Always from one state, since the sentences that a policy drifts to have a cost of their own.
        state = learner.start(env, jax.random.key(0), agent.params["high"])
        return lambda: jax.block_until_ready(
            learner.train(jax.tree.map(jax.numpy.copy, state), env, batches, 4, True, world)
        )

    rates = race(
        {"late": updates(agent.hierarchy(world)), "moved": updates(agent.hierarchy(subgoals.wrap(world)))}, tiny
    )
    yield from ((f"{name}_updates_per_second", 4 * rate) for name, rate in rates.items())
