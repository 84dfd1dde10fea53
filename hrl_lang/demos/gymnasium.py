"""Records demonstrations from a Gymnasium environment. Needs the `gymnasium` extra."""

import copy
from pathlib import Path
from typing import Any, SupportsFloat

import jax
import numpy as np

from align.plumbing.extras import needs_extra
from hrl_lang.demos import importing, roster, store
from hrl_lang.demos import spaces as own_spaces
from hrl_lang.demos.demonstrations import Player
from hrl_lang.demos.frames import Frames
from hrl_lang.demos.writer import Writer
from hrl_lang.envs.adapters import simulator, spaces
from hrl_lang.errors import InputError, check_type

with needs_extra("gymnasium"):
    import gymnasium


class RecordDemonstrations(gymnasium.Wrapper):
    """Records episodes without changing them. An episode that is reset before its end is not saved."""

    def __init__(self, env: gymnasium.Env, folder: Path, player: Player, judge: simulator.Judge | None) -> None:
        check_type("env", env, gymnasium.Env, "one Gymnasium environment")
        super().__init__(env)
        simulator.check_judge(judge)
        self._judge = judge
        spaces.action_spec(env.action_space)  # Refuses actions that no agent could take.
        self._player, self._saved = player, 0
        self._task = env.spec.id if env.spec else type(env.unwrapped).__name__
        self._observations: list[Any] = []
        source = {"players": player.kind, store.ENVIRONMENT: self._task, store.SPACES: own_spaces.describe(env)}
        self._writer = Writer(folder, source, self._sample_frames())
        if player.kind == "person":
            roster.enrol(folder, roster.tidy(player.name))

    @property
    def spec(self) -> Any:  # type: ignore[override]
        """The spec without this wrapper, so that an environment made from it does not record as this player."""
        return self.env.spec

    def close(self) -> None:
        super().close()
        self._writer.flush()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self._writer.flush()
        observation, info = self.env.reset(seed=seed, options=options)
        self._observations = [self._copy(observation)]
        self._actions: list[np.ndarray] = []
        self._rewards: list[float] = []
        self._stated: list[bool | None] = []
        self._sentences: dict[int, str] = {}
        return observation, info

    def say(self, sentence: str) -> None:
        """Records what the next actions are for, until the next sentence."""
        check_type("The sentence", sentence, str, "a string")
        self._check_begun()
        self._sentences[len(self._actions)] = sentence

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        self._check_begun()
        given = np.array(spaces.from_action(self.action_space, action))  # The step may change it in place.
        results = self.env.step(action)
        reward, terminated, truncated, stated = simulator.outcome_of(results, self._judge)
        self._observations.append(self._copy(results[0]))
        self._actions.append(given)
        self._rewards.append(reward)
        self._stated.append(stated)
        if terminated or truncated:
            seen, self._observations = self._observations, []
            flags = None if set(self._stated) == {None} else np.array(list(map(bool, self._stated)))
            episode = importing.Demonstration(seen, self._actions, self._rewards, self._sentences, terminated, flags)
            self._writer.add(importing.convert(episode, self._saved, self._player, task=self._task))
            self._saved += 1
        return results

    def _copy(self, observation: Any) -> Any:
        return own_spaces.to_store(self.observation_space, observation)

    def _sample_frames(self) -> Frames:
        """Returns example frames, so that a set from another environment is refused before anyone plays."""
        observation, action = copy.deepcopy(self.observation_space).sample(), copy.deepcopy(self.action_space).sample()
        seen = spaces.from_observation(self.observation_space, observation)
        actions = [spaces.from_action(self.action_space, action)]
        sample = importing.Demonstration([jax.tree.map(np.zeros_like, seen) for _ in range(2)], actions, [0])
        return importing.convert(sample, 0, self._player).frames

    def _check_begun(self) -> None:
        if not self._observations:
            raise InputError("No episode is under way; call reset first.")
