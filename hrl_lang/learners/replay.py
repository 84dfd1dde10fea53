"""A replay buffer on the device. The demonstrations stay in it permanently, and the agent's steps use a ring buffer.

Each row is one moment and points to the next, so returns, relabelling and resuming need no episode to be whole.
"""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from hrl_lang import trees


class Rows(struct.PyTreeNode):
    """A moment of play, and the action that was taken from it. An episode's last moment has a row too."""

    observation: Float[Array, "*rows entries"]
    goal: Int[Array, "*rows"]  # The step of the plan that it was told or, in hindsight, the one that it reached.
    action: Float[Array, "*rows units"]
    terminated: Bool[Array, "*rows"]  # At this moment.
    won: Bool[Array, "*rows"]
    progress: Float[Array, "*rows"]  # The share of the plan that is done.
    is_example: Bool[Array, "*rows"]  # Whether the action led on to a goal, and so is one to imitate.
    next: Int[Array, "*rows"]  # The episode's next row, or its own number if there is none.


class Replay(struct.PyTreeNode):
    """Each of `lanes` environments adds a row at a time."""

    rows: Rows
    examples: Int[Array, " capacity"]  # The numbers of the rows to imitate, the demonstrations' first.
    example_count: Int[Array, ""]
    time: Int[Array, ""]  # The number of rows that each lane has added.
    kept: int = struct.field(pytree_node=False)  # The number of the demonstrations' rows.
    kept_examples: int = struct.field(pytree_node=False)  # The number of those that are examples.
    lanes: int = struct.field(pytree_node=False)

    @classmethod
    def of(cls, shown: Rows, lanes: int, length: int) -> "Replay":
        """Returns a buffer that holds `shown`, with room for `length` rows from each lane."""
        rows = jax.tree.map(lambda own: np.pad(own, [(0, lanes * length)] + [(0, 0)] * (own.ndim - 1)), shown)
        examples = np.flatnonzero(shown.is_example).astype(np.int32)
        count, room = len(examples), np.pad(examples, (0, lanes * length))
        return jax.device_put(cls(rows, room, np.int32(count), np.int32(0), len(shown.next), count, lanes))  # type: ignore[arg-type]

    @property
    def length(self) -> int:
        return (len(self.rows.next) - self.kept) // self.lanes

    def own_rows(self) -> Rows:
        """Returns the agent's own rows, on the host and in time order. Their `next` indexes the returned rows."""
        replay = jax.device_get(self)
        times = np.arange(max(0, replay.time - self.length), replay.time)
        numbers = np.ravel(self.at(times[:, None], np.arange(self.lanes)[None]))  # type: ignore[arg-type]
        rows = trees.index(replay.rows, numbers)
        return rows.replace(next=np.arange(len(numbers), dtype=np.int32) + self.lanes * (rows.next != numbers))

    def after(self, earlier: Rows) -> "Replay":
        """Returns this empty buffer, filled up to half with the newest of another buffer's `own_rows`."""
        if not (count := min(len(earlier.next) // self.lanes, self.length // 2) * self.lanes):
            return self
        rows, here = trees.index(earlier, np.s_[-count:]), self.kept + np.arange(count)
        rows = rows.replace(next=rows.next + self.kept - (len(earlier.next) - count))
        examples = here[rows.is_example]
        return self.replace(
            rows=jax.tree.map(lambda all, own: all.at[here].set(own), self.rows, rows),
            examples=self.examples.at[self.kept_examples + np.arange(len(examples))].set(examples),
            example_count=self.example_count + len(examples),
            time=self.time + count // self.lanes,
        )

    def at(self, time: Int[Array, "..."], lane: Int[Array, "..."]) -> Int[Array, "..."]:
        return self.kept + time % self.length * self.lanes + lane

    def add(self, new: Rows, is_first: Bool[Array, " lanes"]) -> "Replay":
        """Adds a row for each lane, and links it to that lane's previous row unless it starts an episode."""
        here, last = (self.at(time, jnp.arange(self.lanes)) for time in (self.time, self.time - 1))
        rows = jax.tree.map(lambda all, own: all.at[here].set(own), self.rows, new.replace(next=here))
        return self.replace(
            rows=rows.replace(next=rows.next.at[last].set(jnp.where(is_first, last, here))), time=self.time + 1
        )

    def relabel(self, counts: Int[Array, " lanes"], goals: Int[Array, " lanes"], most: int) -> "Replay":
        """Gives each lane's last `counts` rows, `most` at most, the goal that they led to."""
        goal = self.rows.goal.at[self._last(counts, most)].set(goals[None], mode="drop")
        return self.replace(rows=self.rows.replace(goal=goal))

    def add_examples(self, counts: Int[Array, " lanes"], most: int) -> "Replay":
        """Makes examples of each lane's last `counts` rows."""
        numbers = self._last(counts, most).ravel()
        is_taken, room = numbers < len(self.rows.next), len(self.examples) - self.kept_examples
        places = self.kept_examples + (self.example_count - self.kept_examples + jnp.cumsum(is_taken) - 1) % room
        return self.replace(
            rows=self.rows.replace(is_example=self.rows.is_example.at[numbers].set(True, mode="drop")),
            examples=self.examples.at[jnp.where(is_taken, places, len(self.examples))].set(numbers, mode="drop"),
            example_count=self.example_count + is_taken.sum(),
        )

    def sample(self, key: PRNGKeyArray, count: int, steps: int) -> tuple[Int[Array, "steps+1 count"], Rows]:
        """Samples paths of `steps` steps, and returns their row numbers and rows.

        The first half start at examples. A path that reaches the end of its episode repeats the last row.
        """
        shares = jax.random.uniform(key, (2, count // 2))
        # The agent's examples cover early goals long before late ones, so they must not crowd out the demonstrations'.
        stored = jnp.minimum(self.example_count, len(self.examples))
        choices = jnp.where(np.arange(count // 2) % 2, self.kept_examples, stored)
        examples = self.examples[(shares[0] * choices).astype(int)]
        any_rows = (shares[1] * (self.kept + jnp.minimum(self.time, self.length) * self.lanes)).astype(int)
        path = [jnp.concatenate([examples, any_rows])]
        for _ in range(steps):
            path.append(self.rows.next[path[-1]])
        return jnp.stack(path), trees.index(self.rows, jnp.stack(path))

    def _last(self, counts: Int[Array, " lanes"], most: int) -> Int[Array, "most lanes"]:
        """Returns the numbers of each lane's last `counts` rows, padded with a number past the end of the buffer."""
        back = jnp.arange(min(most, self.length))[:, None]
        numbers = self.at(self.time - 1 - back, jnp.arange(self.lanes)[None])
        return jnp.where(back < counts[None], numbers, len(self.rows.next))
