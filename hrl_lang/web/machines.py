"""The script and the trained agent in either role, one step at a time. Every method here blocks on JAX."""

import functools
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from hrl_lang.agents import Role
from hrl_lang.agents.agent import Agent, make_world
from hrl_lang.agents.memory import Memory
from hrl_lang.agents.network import Network, Params
from hrl_lang.demos import menu, setter, solver
from hrl_lang.envs.keygate import actions
from hrl_lang.envs.keygate.env import KeyGate
from hrl_lang.envs.keygate.scene import Scene
from hrl_lang.envs.keygate.view import view_of


class Order(NamedTuple):
    text: str
    entry: menu.Entry | None = None  # What the scripted Solver goes by.

    @classmethod
    def of(cls, entry: menu.Entry) -> "Order":
        return cls(entry.sentence, entry)


class Setter(Protocol):
    def speak(self, scene: Scene, turned: float) -> Order | None:
        """Gives up with None. `turned` is the yaw gained under the standing order."""


class Solver(Protocol):
    def act(self, scene: Scene, order: Order, turned: float) -> Int[np.ndarray, "10"]: ...


class ScriptedSetter:
    """Goes for the apple, without the mistakes that it makes on purpose in `collect`."""

    def __init__(self) -> None:
        self._knowledge = setter.Knowledge.blank()

    def speak(self, scene: Scene, turned: float) -> Order | None:
        self._knowledge, command, lost = _plan(self._knowledge, scene, turned)
        return None if lost else Order.of(menu.entry_for(command))


class ScriptedSolver:
    def act(self, scene: Scene, order: Order, turned: float) -> Int[np.ndarray, "10"]:
        return actions.IDLE if order.entry is None else np.asarray(_obey(scene, order.entry.command, turned))


class _Level:
    """One level of an agent, with its memory."""

    def __init__(self, agent: Agent, role: Role, key: PRNGKeyArray) -> None:
        network = agent.network(role)
        self._tokenizer, self._level = agent.tokenizer, (network, agent.params[role], make_world(agent.config))
        self._memory, self._key = network.blank_memory(), key


class AgentSetter(_Level):
    def __init__(self, agent: Agent, key: PRNGKeyArray) -> None:
        super().__init__(agent, "high", key)

    def speak(self, scene: Scene, turned: float) -> Order:
        self._memory, self._key, tokens = _act(*self._level, self._memory, self._key, scene, None)
        return Order(self._tokenizer.decode(tokens))


class AgentChooser(_Level):
    """The high level above the script, which cannot read: it picks the entry that it is likeliest to say."""

    def __init__(self, agent: Agent, key: PRNGKeyArray) -> None:
        super().__init__(agent, "high", key)
        self._sentences = agent.tokenizer.encode([entry.sentence for entry in menu.ENTRIES])

    def speak(self, scene: Scene, turned: float) -> Order:
        self._memory, log_probs = _rate(*self._level, self._memory, scene, self._sentences)
        return Order.of(menu.ENTRIES[np.asarray(log_probs).argmax()])


class AgentSolver(_Level):
    def __init__(self, agent: Agent, key: PRNGKeyArray) -> None:
        super().__init__(agent, "low", key)

    def act(self, scene: Scene, order: Order, turned: float) -> Int[np.ndarray, "10"]:
        sentence = self._tokenizer.encode([order.text])[0]
        self._memory, self._key, action = _act(*self._level, self._memory, self._key, scene, sentence)
        return np.asarray(action)


def cast(agent: Agent, setter_kind: str, solver_kind: str, key: PRNGKeyArray) -> tuple[Setter | None, Solver | None]:
    """The machines of an episode. A person's place is None."""
    setter_key, solver_key = jax.random.split(key)
    speaker: Setter | None = None
    if setter_kind == "scripted":
        speaker = ScriptedSetter()
    elif setter_kind == "agent":
        speaker = (AgentChooser if solver_kind == "scripted" else AgentSetter)(agent, setter_key)
    if solver_kind == "person":
        return speaker, None
    return speaker, ScriptedSolver() if solver_kind == "scripted" else AgentSolver(agent, solver_key)


@jax.jit
def _plan(
    knowledge: setter.Knowledge, scene: Scene, turned: Float[Array, ""]
) -> tuple[setter.Knowledge, solver.Command, Bool[Array, ""]]:
    view = view_of(scene)
    knowledge = setter.notice(knowledge, view)
    return knowledge, *setter.plan(knowledge, view, turned)


@jax.jit
def _obey(scene: Scene, command: solver.Command, turned: Float[Array, ""]) -> Int[Array, "10"]:
    return solver.act(view_of(scene), command, turned)[0]


@functools.partial(jax.jit, static_argnames="network")
def _act(
    network: Network,
    params: Params,
    world: KeyGate,
    memory: Memory,
    key: PRNGKeyArray,
    scene: Scene,
    sentence: Int[Array, " tokens"] | None,
) -> tuple[Memory, PRNGKeyArray, Int[Array, " action"]]:
    key, action_key = jax.random.split(key)
    level = network.bind(params)
    heard = None if sentence is None else level.listen(sentence)
    memory, action = level.act(memory, world.observe_scene(scene), jnp.bool(False), action_key, heard)
    return memory, key, action


@functools.partial(jax.jit, static_argnames="network")
def _rate(
    network: Network,
    params: Params,
    world: KeyGate,
    memory: Memory,
    scene: Scene,
    sentences: Int[Array, "sentences tokens"],
) -> tuple[Memory, Float[Array, " sentences"]]:
    level = network.bind(params)
    observation = jax.tree.map(lambda leaf: leaf[None], world.observe_scene(scene))
    memory, features = level(memory, observation, jnp.zeros(1, bool))
    return memory, level.policy.log_prob(jnp.repeat(features, len(sentences), axis=0), sentences)
