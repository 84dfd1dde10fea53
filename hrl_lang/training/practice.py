"""How the off-policy learner gathers experience: it follows the plan in a few environments, and stores every step.

The environments have different levels of noise, from none to `low.noise`. An episode is cut off once it stalls.
"""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Int, Num, PRNGKeyArray, PyTree

from hrl_lang import trees
from hrl_lang.agents import vector
from hrl_lang.agents.controller import Controller
from hrl_lang.agents.network import Params
from hrl_lang.demos.demonstrations import Demonstrations
from hrl_lang.envs import ActionSpec
from hrl_lang.goals import play
from hrl_lang.goals.tracker import PlanTracker, Progress
from hrl_lang.learners.learner import Metrics
from hrl_lang.learners.replay import Replay, Rows

_DISCRETE_NOISE = 4.0  # A factor on the noise. A discrete action changes only if the noise spans the gap between units.


class Arrival(struct.PyTreeNode):
    """What each environment gives after a step, or after a reset."""

    observation: PyTree
    is_first: Bool[Array, " lanes"]
    terminated: Bool[Array, " lanes"]
    truncated: Bool[Array, " lanes"]
    won: Bool[Array, " lanes"]


class Lanes(struct.PyTreeNode):
    """Each environment's place in the plan."""

    progress: Progress
    goal: Int[Array, " lanes"]
    since_reached: Int[Array, " lanes"]  # Steps since any goal was reached.
    since_new: Int[Array, " lanes"]  # Steps since a goal was reached for the first time.


@dataclasses.dataclass(frozen=True)
class Practice:
    network: Controller
    noise: float
    patience: int  # An episode is cut off after this many steps without a new goal.

    def start(self, tracker: PlanTracker, count: int) -> Lanes:
        return jax.vmap(lambda _: Lanes(tracker.start(), *[jnp.int32(0)] * 3))(jnp.arange(count))

    def step(
        self, tracker: PlanTracker, params: Params, replay: Replay, lanes: Lanes, arrival: Arrival, key: PRNGKeyArray
    ) -> tuple[Replay, Lanes, Num[Array, "lanes action"], Bool[Array, " lanes"], Metrics]:
        """Stores the arrival with its action. Also gives the actions, and which episodes are over."""
        goal_key, noise_key = jax.random.split(key)
        before = trees.select(arrival.is_first, self.start(tracker, len(lanes.goal)), lanes)
        progress = jax.vmap(tracker.advance)(before.progress, arrival.observation, arrival.won)
        has_reached = progress.reached.any(axis=1)
        is_new = jnp.any(progress.happened & ~before.progress.happened, axis=1) | arrival.won

        replay = replay.relabel(before.since_reached * has_reached, progress.reached.argmax(axis=1), self.patience)
        replay = replay.add_examples(before.since_new * is_new, self.patience)
        stands = jnp.take_along_axis(progress.due, before.goal[:, None], axis=1)[:, 0] & ~arrival.is_first
        goal = jnp.where(stands, before.goal, jax.random.categorical(goal_key, jnp.log(progress.due * 1.0)))
        lanes = Lanes(progress, goal, before.since_reached * ~has_reached + 1, before.since_new * ~is_new + 1)

        x, units = jax.vmap(vector.flattened)(arrival.observation), self.network.units
        best = self.network.bind(params).best(self.network.features(x, goal))[0]
        most = self.noise * (_DISCRETE_NOISE if isinstance(units.spec, ActionSpec) else 1)
        # A precise task is done only with little noise, and improved only with some, so each lane has its own.
        noise = most * (np.linspace(0, 1, len(goal)) if len(goal) > 1 else np.array([0.5]))
        action = units.decode(best + noise[:, None] * jax.random.normal(noise_key, best.shape))
        share = jax.vmap(tracker.share)(progress, arrival.observation)
        row = Rows(x, goal, units.encode(action), arrival.terminated, arrival.won, share, jnp.zeros_like(is_new), goal)

        is_over = arrival.terminated | arrival.truncated | (lanes.since_new > self.patience)
        counts = {"episodes": is_over.sum(), "wins": arrival.won.sum()}
        counts |= {"noiseless_episodes": is_over[0].sum(), "noiseless_wins": arrival.won[0].sum()}
        counts |= {
            f"reached/{at + 1}": own for at, own in enumerate((progress.happened & is_over[:, None]).sum(axis=0))
        }
        return replay.add(row, arrival.is_first), lanes, action, is_over, counts


def demonstrated(demos: Demonstrations, tracker: PlanTracker, network: Controller) -> Rows:
    """Returns the demonstrations as replay rows, with each action labelled by the plan step that was reached next.

    In a failed episode, the actions after the last step that it reached are not examples to imitate.
    """
    numbers, ends = np.arange(demos.starts[-1], dtype=np.int32), demos.starts[1:] - 1
    is_first, is_last = np.isin(numbers, demos.starts), np.isin(numbers, ends)
    # A recording that ends without success may only have been stopped, so it does not terminate.
    won = np.isin(numbers, ends[[episode.success for episode in demos.episodes]])

    @jax.jit
    def follow(observations: PyTree, actions: Array) -> tuple:
        def step(progress: Progress, frame: tuple) -> tuple[Progress, tuple]:
            seen, is_first, won = frame
            progress = tracker.advance(trees.select(is_first, tracker.start(), progress), seen, won)
            return progress, (vector.flattened(seen), progress.reached, progress.due, tracker.share(progress, seen))

        return *jax.lax.scan(step, tracker.start(), (observations, is_first, won))[1], network.units.encode(actions)

    seen = play.observed(demos, tracker.goals.env)
    x, reached, due, share, actions = jax.device_get(follow(seen, demos.frames.target_action()))
    stops = np.flatnonzero(reached.any(axis=1) | is_last)
    following = stops[np.searchsorted(stops, numbers + ~is_last)]
    in_hindsight = reached[following] & due
    goal = np.where(in_hindsight.any(axis=1), in_hindsight.argmax(axis=1), due.argmax(axis=1)).astype(np.int32)
    is_example = (reached[following].any(axis=1) | won[following]) & ~is_last
    return Rows(x, goal, actions, won, won, share, is_example, numbers + ~is_last)  # type: ignore[arg-type]
