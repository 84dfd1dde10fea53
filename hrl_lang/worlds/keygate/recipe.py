"""What the key and gate world adds to training: scripted episodes, drills, rewordings, shaping and a perceiver."""

import dataclasses
import functools
import itertools
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from hrl_lang import trees
from hrl_lang.agents.agent import PERCEPTION, Agent
from hrl_lang.config import Config, Settings
from hrl_lang.demos import holdout
from hrl_lang.demos.demonstrations import Demonstrations
from hrl_lang.envs import Environment, registry
from hrl_lang.envs.worlds import World
from hrl_lang.errors import InputError
from hrl_lang.training import additions, data
from hrl_lang.training.additions import Stages
from hrl_lang.training.data import Corpora, TrainingSet
from hrl_lang.training.stage import Stage
from hrl_lang.worlds.keygate import perception
from hrl_lang.worlds.keygate.options import CHAIN, TIME_LIMIT, Options
from hrl_lang.worlds.keygate.perceiver import PATCH, Perceiver
from hrl_lang.worlds.keygate.players import drills, phrasebook, scripted
from hrl_lang.worlds.keygate.players.play import Flaws
from hrl_lang.worlds.keygate.players.poses import Poses
from hrl_lang.worlds.keygate.shaping import HandShaped

_OWN_SHARE = 0.1  # The share of the rewordings that are the demonstrations' own sentences, garbled.
_DRILL_SHARE = 0.6  # The share of the low level's training steps that come from drills.
# Cloning leaves KeyChain at chance, so a preset that mostly clones gets a shorter warm-up there, and more training.
_CHAIN_WARM_UP, _CHAIN_LEAST = 0.6, {"high.updates": 1750, "high.batch": 32, "high.envs": 32}
_OF_SCRIPTS = "demos.episodes", "demos.on_task_share", "demos.slow_share", "demos.chains", "low.drills"


def open_world(settings: Settings) -> World:
    options = Options.of(settings)
    levels, time_limit = options.env, settings.get("env.time_limit", TIME_LIMIT)
    if (entry := registry.entry_for(levels.task_names)) is not registry.DEFAULT:
        raise InputError(f"{levels.tasks} has no scripted players, so env.tasks cannot name it; give it as --env.")

    def build(tasks: Sequence[str], time_limit: int) -> Environment:
        stages = {"stages": levels.stages} if CHAIN in tasks else {}
        return registry.make(tasks, levels.observation, levels.height, levels.width, time_limit, **stages)

    env = build(levels.task_names, time_limit)  # Refuses invalid settings now.
    perceiver = Perceiver.maker(env) if options.perception.updates else None
    defaults: dict[str, Any] = {}
    if CHAIN in levels.task_names and settings.get("high.warm_up_share", 0) > _CHAIN_WARM_UP:
        defaults = {key: least for key, least in _CHAIN_LEAST.items() if settings.get(key, least) < least}
        defaults["high.warm_up_share"] = _CHAIN_WARM_UP
    return World(levels.task_names, entry.tasks, build, time_limit, entry, options.values, defaults, perceiver)


def play(options: Options, with_drills: bool, seed: int) -> Demonstrations:
    """The scripted episodes of a run. Drills come last."""
    demos = options.demos
    parts = scripted.collect(demos.episodes, seed, demos.on_task_share, Flaws(slow_share=demos.slow_share))
    if CHAIN in options.env.task_names and demos.chains:
        parts = itertools.chain(parts, [scripted.solved_chains(demos.chains, seed, options.env.stages)])
    if with_drills and options.low.drills:
        parts = itertools.chain(parts, drills.collect(options.low.drills, seed))
    return Demonstrations.join(parts)


class Additions(additions.Additions):
    @functools.cached_property
    def options(self) -> Options:
        return Options.of(self.world.options)

    def check(self, config: Config, demos: Demonstrations | None) -> None:
        if self.options.redistribution.by_hand and config.values.get("redistribution.demos"):
            raise InputError("redistribution.by_hand takes the place of redistribution.demos; drop one.")
        if not self.options.perception.updates:
            return
        if demos and not isinstance(demos.frames, Poses):
            raise InputError("A perceiver learns from the poses of a built-in world; set perception.updates to 0.")
        if self.options.env.height % PATCH or self.options.env.width % PATCH:
            raise InputError(
                f"A perceiver reads patches of {PATCH} pixels; make env.height and env.width multiples of that."
            )
        if jax.process_count() > 1:
            raise InputError("A perceiver is trained on one host; drop --distributed.")

    def unused(self, config: Config, has_demos: bool) -> Iterator[tuple[str, str]]:
        yield from self.options.unused()
        if "low" in config.roles and not config.stage("low").w_bc:
            yield "low.drills", "low.w_bc is 0"
        if config.agent == "subgoals":
            yield from ((key, "the agent has a plan") for key in ("demos.rehearsal", "redistribution"))
        if not has_demos:
            yield "demos.rehearsal", "there are no --demos to mix scripted episodes with"
        elif not self.options.demos.rehearsal:
            yield from (
                (key, "it only shapes scripted demonstrations, and --demos takes their place") for key in _OF_SCRIPTS
            )

    def training_set(self, config: Any, given: Demonstrations | None, seed: int) -> TrainingSet:
        options, demos = self.options.demos, given
        if demos is None:
            demos = play(self.options, config.trains_low_level, seed)
        elif options.rehearsal:
            if not isinstance(demos.frames, Poses):
                raise InputError(
                    "A set of observations cannot be mixed with scripted episodes; set demos.rehearsal to 0."
                )
            demos = Demonstrations.join([demos, play(self.options, config.trains_low_level, seed)])

        count = len(list(itertools.dropwhile(lambda episode: episode.goal == drills.GOAL, reversed(demos.episodes))))
        games = Demonstrations(demos.episodes[:count], trees.index(demos.frames, slice(demos.starts[count])))
        own, hold_out = len(given.episodes) if given else None, config.demos.hold_out
        selections = [*holdout.split(games, own, options.rehearsal, CHAIN, options.chain_share, hold_out=hold_out)]
        if is_drilled := count < len(demos.episodes):
            drilled, rng = np.arange(count, len(demos.episodes)), np.random.default_rng(0)
            selections.append(holdout.mixed(np.diff(demos.starts), selections[0], drilled, _DRILL_SHARE, rng))

        wanted, dice = data.rewordings_wanted(config), random.Random(seed)
        rewordings = data.garbled(games.setter_sentences, round(_OWN_SHARE * wanted), dice)
        rewordings += phrasebook.pairs(wanted - len(rewordings), dice, is_drilled)
        dice.shuffle(rewordings)
        return TrainingSet(demos, games.setter_sentences, selections, rewordings)

    def shaped(self, env: Environment) -> Environment:
        return HandShaped(env) if self.options.redistribution.by_hand else env

    def stages(self, stages: Stages, corpora: Corpora) -> Stages:
        if not (config := self.options.perception).updates:
            return stages
        assert corpora.trained
        first = perception.stage(config, self.world.make(), corpora.trained.frames)  # type: ignore[arg-type]
        levels = {name: functools.partial(self._perceiving_last, make) for name, make in stages.items()}
        return {PERCEPTION: lambda _: first, **levels}

    def _perceiving_last(self, make: Callable[[Agent], Stage], agent: Agent) -> Stage:
        """Returns a stage that trains on the true objects until near its end, since frames cost far more."""
        plain = dataclasses.replace(
            self.world, build=lambda *asked: self.world.build(*asked).event_observer, perceiver=None
        )
        early, stage = make(dataclasses.replace(agent, world=plain)).phases, make(agent)
        switch = stage.updates * (1 - self.options.perception.perceived_share)
        late = [phase._replace(start=max(phase.start, switch)) for phase in stage.phases]
        return dataclasses.replace(stage, phases=[*early, *late])
