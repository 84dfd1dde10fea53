"""RUDDER (Arjona-Medina et al., 2019): an LSTM predicts the return from each prefix; an event is paid the change.

It learns from the contrast between good and bad episodes, and needs many. With a few successes, use `align.fit`.
"""

import dataclasses
import functools
import math
import os
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Int

from align import limits
from align.dp.prefix import as_ids, in_batches
from align.dp.tuning import bucket, pad_episodes
from align.errors import InputError, shown
from align.events.plain import as_episodes, in_order
from align.io.values import event_from_json, event_to_json, finite, require
from align.plumbing.checks import check_count, check_number, check_path
from align.plumbing.documents import Format, reading
from align.progress import progress_bar
from align.redistribution import Redistribution
from align.returns import as_returns

__all__ = ["Model", "fit", "load"]

FORMAT = Format("rudder-model", 1, "a RUDDER model", "write one with `align.rudder.fit` and `save`")
EVERY_STEP_WEIGHT = 0.5  # The weight of the error at all steps, relative to the last. It encourages early predictions.
GATE_BIAS = -2.0  # Nothing is ever forgotten, so gates start nearly shut, or a long episode would saturate the cells.
WEIGHT_DECAY = 0.1
MAX_PADDING = 4  # The limit on padded length in training, as a multiple of the mean episode length.
MAX_BATCH_CELLS = 2**19  # The limit on episodes times steps in a batch, when predicting.


class Weights(NamedTuple):
    """An LSTM with no forget or output gate. The cell input sees the event; the input gate also sees the memory."""

    content: Float[Array, "alphabet cells"]
    gate: Float[Array, "alphabet cells"]
    recurrent: Float[Array, "cells cells"]
    gate_bias: Float[Array, " cells"]
    readout: Float[Array, " cells"]
    bias: Float[Array, ""]


class Carry(NamedTuple):
    memory: Float[Array, " cells"]
    prediction: Float[Array, ""]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Model(Redistribution):
    """What `fit` learns: a pytree with the methods of `align.Model`, except `subgoals`.

    The empty prefix scores 0, so the first known event is also paid the return that any episode can expect.
    """

    weights: Weights
    alphabet: tuple[Hashable, ...] = dataclasses.field(metadata={"static": True})

    def __repr__(self) -> str:
        return f"rudder.Model(events={len(self.alphabet)}, cells={self.weights.readout.shape[-1]})"

    def rewards(self, event_ids: Int[ArrayLike, "*batch T"]) -> Float[Array, "*batch T"]:
        """The rewards of a padded batch of episodes, without the correction."""
        event_ids = as_ids(event_ids)
        if event_ids.size == 0:
            return jnp.zeros(event_ids.shape, jnp.float32)
        predictions = _predict(self.weights, event_ids.reshape(-1, event_ids.shape[-1]))
        return jnp.diff(predictions, prepend=0.0).reshape(event_ids.shape)

    def init(self) -> Carry:
        """The carry at the start of an episode."""
        return _empty(self.weights)

    def step(self, carry: Carry, event_id: Int[ArrayLike, ""]) -> tuple[Carry, Float[Array, ""]]:
        """The next carry and this event's reward. A negative id is no event: same carry, no reward."""
        event_id = as_ids(event_id, single=True)
        if not isinstance(carry, Carry) or carry.memory.shape != self.weights.readout.shape:
            raise InputError(f"the carry is {shown(carry)}; give what this model's init or step returned")
        advanced = _advance(self.weights, carry, _look_up(self.weights, event_id))
        return advanced, advanced.prediction - carry.prediction

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model as versioned JSON, atomically."""
        FORMAT.write(check_path("path", path), to_json(self))

    def _prefix_scores(self, episodes: Sequence[Int[np.ndarray, " _T"]]) -> list[Float[np.ndarray, " T+1"]]:
        rows = in_batches(functools.partial(_predict, self.weights), episodes, max_cells=MAX_BATCH_CELLS)
        return [np.append(0.0, row) for row in rows]


def fit(
    episodes: Iterable[Iterable[Hashable]],
    returns: Iterable[float],
    *,
    cells: int = 16,
    updates: int = 2000,
    batch_size: int = 32,
    learning_rate: float = 0.02,
    seed: int = 0,
    progress: bool = True,
) -> Model:
    """Learns a reward redistribution from episodes, good and bad.

    No episodes are held out. The LSTM learns a few episodes by heart, so compare `score` with the returns of unseen
    ones.

    Args:
        episodes: Sequences of hashable events, taken as given.
        returns: One per episode. They must not all be equal.
        cells: The size of the LSTM.
        updates: Steps of AdamW, whose rate falls to zero over them.
        batch_size: Episodes per update, drawn with replacement.
        learning_rate: The initial learning rate.
        seed: The seed of the initial weights and the batches.
        progress: Show a bar on standard error if it takes a while.
    """
    cells, updates = check_count("cells", cells), check_count("updates", updates)
    batch_size, seed = check_count("batch_size", batch_size), check_count("seed", seed, 0)
    if not 0 < check_number("learning_rate", learning_rate) < math.inf:
        raise InputError(f"learning_rate is {shown(learning_rate)}; use a positive number, such as 0.02")
    given = as_episodes(episodes, "episodes")
    totals = as_returns(returns, len(given))
    alphabet = in_order(event for episode in given for event in episode)
    # An empty episode has no step to predict from.
    totals, given = totals[[bool(episode) for episode in given]], [episode for episode in given if episode]
    if not given:
        raise InputError("there are no events to learn from; give episodes that have some")
    if np.ptp(totals) == 0:
        raise InputError(f"every return is {totals[0]:g}, so no event matters; add worse episodes, or use align.fit")
    lengths = np.array(list(map(len, given)))
    # An episode longer than this runs alone, so that the others are not padded to its length.
    width = bucket(int(lengths[lengths <= MAX_PADDING * lengths.mean()].max()))
    needed = 64 * cells * (batch_size * width + lengths.max() + len(alphabet) + cells) + 6 * len(given) * width
    limits.check_memory(needed, "training the LSTM", "use shorter episodes, or a smaller batch_size or fewer cells")

    rng = np.random.default_rng(seed)
    weights = _initial(rng, bucket(len(alphabet)), cells)
    encoded = list(map(Model(weights, alphabet).encode, given))
    ids, fits = pad_episodes([events[:width] for events in encoded], len(given)), lengths <= width
    targets = ((totals - totals.mean()) / totals.std()).astype(np.float32)
    moments, share = _OPTIMIZER.init(weights), np.full(1, 1 / batch_size, np.float32)
    nothing = optax.tree.zeros_like(weights)
    with progress_bar("Training", updates, progress) as bar:
        for update in range(updates):
            batch, rate = rng.integers(len(given), size=batch_size), learning_rate * (1 - update / updates)
            gradient = nothing
            for index in batch[~fits[batch]]:
                gradient = _add_gradient(gradient, weights, pad_episodes([encoded[index]], 1), targets[[index]], share)
            weights, moments = _update(
                gradient, weights, moments, ids[batch], targets[batch], share * fits[batch], rate
            )
            bar.update()

    learned = jax.device_get(weights)
    learned = learned._replace(
        content=learned.content[: len(alphabet)],
        gate=learned.gate[: len(alphabet)],
        readout=learned.readout * totals.std(),
        bias=learned.bias * totals.std() + totals.mean(),
    )
    if not all(np.all(np.abs(values) < 1e38) for values in learned):
        raise InputError(f"training diverged; lower learning_rate from {learning_rate:g}")
    return Model(Weights(*(jnp.asarray(np.float32(values)) for values in learned)), alphabet)


def load(path: str | os.PathLike[str]) -> Model:
    """Reads a model that `Model.save` wrote, in this release or any before it."""
    document = FORMAT.read(check_path("path", path))
    with reading(path):
        return from_json(document)


def to_json(model: Model) -> dict[str, Any]:
    weights = {name: np.asarray(values).tolist() for name, values in model.weights._asdict().items()}
    return {"alphabet": event_to_json(model.alphabet), "weights": weights}


def from_json(document: dict[str, Any]) -> Model:
    alphabet = tuple(map(event_from_json, document["alphabet"]))
    weights = Weights(*(jnp.asarray(finite(document["weights"][name], np.float32)) for name in Weights._fields))
    events, cells = len(set(alphabet)), len(weights.readout)
    shapes = [(events, cells), (events, cells), (cells, cells), (cells,), (cells,), ()]
    require(len(alphabet) == events and [values.shape for values in weights] == shapes, "the weights do not fit")
    return Model(weights, alphabet)


def _initial(rng: np.random.Generator, events: int, cells: int) -> Weights:
    """Returns initial weights. Event embeddings start at zero, so that a rarely seen event has little effect."""
    blank = np.zeros((events, cells))
    recurrent, readout = (rng.normal(0, cells**-0.5, shape) for shape in [(cells, cells), (cells,)])
    values = blank, blank, recurrent, np.full(cells, GATE_BIAS), readout, 0.0
    return Weights(*(jnp.asarray(np.float32(value)) for value in values))


def _empty(weights: Weights) -> Carry:
    return Carry(jnp.zeros_like(weights.readout), jnp.zeros_like(weights.bias))


def _look_up(weights: Weights, events: Int[Array, "*steps"]) -> tuple[Array, Array, Array]:
    """Returns each event's cell input, its term of the input gate, and whether it is known. None depend on the past."""
    content, gate = (
        table.at[events].get(mode="fill", fill_value=0, wrap_negative_indices=False)
        for table in (weights.content, weights.gate)
    )
    return jnp.tanh(content), gate, (events >= 0) & (events < len(weights.content))


def _advance(weights: Weights, carry: Carry, event: tuple[Array, Array, Array]) -> Carry:
    content, gate, known = event
    past = jnp.matmul(jnp.tanh(carry.memory), weights.recurrent, precision="highest")
    memory = carry.memory + content * jax.nn.sigmoid(gate + past + weights.gate_bias)
    return Carry(memory, jnp.where(known, jnp.sum(jnp.tanh(memory) * weights.readout) + weights.bias, carry.prediction))


@jax.jit
def _predict(weights: Weights, events: Int[Array, "batch T"]) -> Float[Array, "batch T"]:
    def step(carry: Carry, event: tuple[Array, Array, Array]) -> tuple[Carry, Array]:
        carry = _advance(weights, carry, event)
        return carry, carry.prediction

    return jax.vmap(lambda episode: lax.scan(step, _empty(weights), _look_up(weights, episode))[1])(events)


def _loss(
    weights: Weights, events: Int[Array, "batch T"], returns: Float[Array, " batch"], shares: Float[Array, " batch"]
) -> Float[Array, ""]:
    errors = (_predict(weights, events) - returns[:, None]) ** 2  # Padding repeats the last prediction.
    return jnp.sum(shares * (errors[:, -1] + EVERY_STEP_WEIGHT * errors.mean(axis=1, where=events >= 0)))


_OPTIMIZER = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(1.0, weight_decay=WEIGHT_DECAY))


@jax.jit
def _add_gradient(gradient: Weights, weights: Weights, events: Array, returns: Array, shares: Array) -> Weights:
    return optax.tree.add(gradient, jax.grad(_loss)(weights, events, returns, shares))


@jax.jit
def _update(
    gradient: Weights,
    weights: Weights,
    moments: optax.OptState,
    events: Array,
    returns: Array,
    shares: Array,
    rate: float,
) -> tuple[Weights, optax.OptState]:
    """Takes one optimiser step on the sum of `gradient` and this batch's gradient."""
    steps, moments = _OPTIMIZER.update(_add_gradient(gradient, weights, events, returns, shares), moments, weights)
    return optax.apply_updates(weights, optax.tree.scale(rate, steps)), moments
