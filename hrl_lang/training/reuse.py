"""Starts a run from another: with its low level frozen, or with all its weights to be fine-tuned."""

import zlib
from pathlib import Path

import jax
import numpy as np

from hrl_lang.agents.agent import Agent
from hrl_lang.envs import Environment
from hrl_lang.envs.worlds import World
from hrl_lang.errors import InputError
from hrl_lang.training import folder, settings
from hrl_lang.training.settings import Draft

# Settings that were chosen for the task, which fine-tuning keeps unless it is told otherwise.
_OF_THE_TASK = (
    *(*settings.BUILT_IN.OF_THE_TASK, ".time_limit", "turn.steps", "turn.until_reached", "turn.standing_orders"),
    *(".reward_scale", ".discount", ".trace_decay", ".w_entropy", ".unroll", ".batch", ".envs", ".patience"),
    "high.slow_share",
)
_OF_THE_DEVICE = ".bfloat16", ".frames_at_once"  # Settings of a network on which its weights do not depend.


def adopt_low_level(draft: Draft, world: World, env: Environment | None, run: Path) -> Agent | None:
    """Opens the agent whose low level is to be reused, and takes that level's settings into `draft`."""
    name = draft["low.source"]
    if not name or draft["agent"] == "flat":
        return None
    path = path_of(name)
    may_have_changed = name in folder.SHIPPED_RUNS or not (path / folder.HEADER).exists()
    if may_have_changed and folder.params_path(run, "low").exists():
        path = run  # It has its own copy.
    if "low" not in folder.read_header(path).config.roles:
        raise InputError(f"{name} is a flat agent, with no low level to reuse; give a hierarchical run as low.source.")
    source = folder.load(path, env, roles=("low",))
    if source.world.make().observation_spec != world.make().observation_spec:
        raise InputError(
            f"The low level of {name!r} was trained on another observation; add --config.low.source= to train one."
        )
    adopted = ("low.", "turn.", "perception.", "vocabulary")
    draft.suggest({key: value for key, value in folder.read_header(path).values.items() if key.startswith(adopted)})
    draft.suggest({"low.source": name})
    return source


def adopt_networks(draft: Draft, name: str, env: Environment | None) -> Agent:
    """Opens the agent to fine-tune, and takes into `draft` all that its weights depend on."""
    path = path_of(name)
    header = folder.read_header(path)
    source, stored = folder.load(path, env, header.config.roles), header.values
    draft.suggest({key: stored[key] for key in stored if key.endswith(_OF_THE_TASK) and key not in draft.stated})
    # The high level speaks in the tokens of its own low level, so no other can be frozen under it.
    frozen = draft.overrides.get("low.source", "")
    if frozen and path_of(frozen).resolve() != path.resolve():
        raise InputError(f"Fine-tuning can freeze only the low level of --init; set low.source to {name}, or drop it.")
    fixed = (
        "agent",
        "learner",
        *settings.BUILT_IN.OF_THE_WEIGHTS,
        *(f"{role}.network." for role in header.config.roles),
    )
    draft.suggest({"perception.updates": min(stored.get("perception.updates", 0), draft["low.updates"])})
    kept = {key: stored[key] for key in stored if key.startswith(fixed)}
    draft.suggest(kept)
    kept = {key: value for key, value in kept.items() if not key.endswith(_OF_THE_DEVICE)}
    draft.impose(kept | {"low.source": frozen}, "Fine-tuning")
    return source


def path_of(name: str) -> Path:
    return folder.SHIPPED_RUNS.get(name) or Path(name).expanduser()


def checksum(params: object) -> int:
    """Identifies weights by their content, so that their folder may be moved before the run is resumed."""
    return zlib.crc32(b"".join(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(params)))
