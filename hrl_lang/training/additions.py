"""What a built-in world adds to the recipes. A user's environment adds nothing."""

import importlib
import random
from collections.abc import Callable, Iterator

from hrl_lang.agents.agent import Agent
from hrl_lang.config import Config, SentencesConfig
from hrl_lang.demos import holdout
from hrl_lang.demos.demonstrations import Demonstrations
from hrl_lang.envs import Environment
from hrl_lang.envs.worlds import World
from hrl_lang.training import data, settings
from hrl_lang.training.data import Corpora, TrainingSet
from hrl_lang.training.stage import Stage

Stages = dict[str, Callable[[Agent], Stage]]  # In order. Each stage is built from the agent trained so far.


class Additions:
    def __init__(self, world: World) -> None:
        self.world = world

    def check(self, config: Config, demos: Demonstrations | None) -> None:
        """Refuses a request that the world cannot serve."""

    def unused(self, config: Config, has_demos: bool) -> Iterator[tuple[str, str]]:
        """Yields each option of the built-in worlds that has no effect, with the reason."""
        return ((key, "--env takes the place of the built-in tasks") for key in settings.WORLD_OPTIONS)

    def training_set(self, config: SentencesConfig, given: Demonstrations | None, seed: int) -> TrainingSet:
        if given is None:
            return TrainingSet()
        rng, said = random.Random(seed), given.setter_sentences
        rng.shuffle(rewordings := data.garbled(said, data.rewordings_wanted(config), rng))
        return TrainingSet(given, said, holdout.split(given, hold_out=config.demos.hold_out), rewordings)

    def shaped(self, env: Environment) -> Environment:
        """Returns `env` with any reward shaping that the top level trains with."""
        return env

    def stages(self, stages: Stages, corpora: Corpora) -> Stages:
        return stages


def of(world: World) -> Additions:
    return (importlib.import_module(world.entry.recipe).Additions if world.entry.recipe else Additions)(world)
