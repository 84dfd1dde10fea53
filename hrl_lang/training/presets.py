"""The presets. Each is a list of changes to `cpu`, which is the defaults of `hrl_lang.config`."""

from typing import Any


def _for(roles: str, changes: dict[str, Any]) -> dict[str, Any]:
    return {f"{role}.{key}": value for role in roles.split() for key, value in changes.items()}


# For the encoders of other observations than `objects`.
_ANY_ENCODER = {
    **_for("high flat", {"network.channels": 32, "network.heads": 8, "network.text_width": 64}),
    **_for("low high flat", {"warm_up_share": 0.6}),
    "evaluation.curve_points": 10,
}

_PIXELS = {
    **_ANY_ENCODER,
    **_for("low", {"drills": 24576, "rewordings": 500000}),
    "env.observation": "pixels",
    "demos.episodes": 131072,
    **_for("low high flat", {"network.encoder": "conv", "network.width": 512, "network.memory": 256}),
    **_for("low high flat", {"network.text_width": 128, "learning_rate": 1e-3}),
    **_for("low high flat", {"network.bfloat16": True, "network.frames_at_once": 4096}),
    **_for("low", {"updates": 8000, "batch": 256}),
    **_for("high flat", {"updates": 8000}),
    **_for("high", {"batch": 128, "envs": 128}),
    **_for("flat", {"batch": 256, "envs": 256}),
}

_SUBGOALS = {
    **_ANY_ENCODER,
    "agent": "subgoals",
    "turn.standing_orders": False,
    "env.time_limit": 1000,
    "demos.hold_out": False,
    **_for("low high flat", {"network.encoder": "generic", "network.fitted_inputs": True, "spare_levels": True}),
    **_for("low high flat", {"envs": 64, "unroll": 16, "w_rl": 1.0, "trace_decay": 0.8, "weight_decay": 0.01}),
    **_for("low flat", {"updates": 1800, "batch": 8, "learning_rate": 2e-3, "warm_up_share": 0.0}),
    **_for("low flat", {"network.width": 128, "network.memory": 32, "w_bc": 0.1, "w_entropy": 0.03}),
    **_for("low", {"rewordings": 0, "restart_share": 0.6, "revisit_cost": 0.04, "discount": 0.9}),
    **_for("high", {"updates": 200, "learning_rate": 2e-3, "w_bc": 0.0, "network.width": 32}),
    **_for("flat", {"updates": 2000, "w_language": 0.0, "discount": 0.99}),
    **_for("evaluation", {"episodes": 512, "curve_points": 4}),
}

PRESETS: dict[str, dict[str, Any]] = {
    "debug": {
        "demos.episodes": 16,
        "env.time_limit": 16,
        "low.rewordings": 64,
        "low.drills": 4,
        **_for("low high flat", {"updates": 4, "batch": 4, "unroll": 8}),
        **_for("low high flat", {f"network.{size}": 8 for size in ("channels", "width", "memory", "text_width")}),
        **_for("high flat", {"envs": 4, "warm_up_share": 0.0}),
        **_for("evaluation", {"episodes": 4, "curve_episodes": 4, "curve_points": 2}),
    },
    "quick": {
        "low.source": "shipped",
        "demos.episodes": 12288,
        "demos.slow_share": 0.0,
        "high.slow_share": 0.0,
        **_for("high flat", {"updates": 1750}),
        **_for("evaluation", {"episodes": 256, "curve_points": 3}),
    },
    "cpu": {},
    "cpu-pixels": {
        **{"env.observation": "pixels", "env.height": 48, "env.width": 64, "perception.updates": 7000},
        **_for("evaluation", {"episodes": 512, "curve_points": 3}),
    },
    "finetune": {
        "demos.episodes": 4096,
        "demos.rehearsal": 0.75,
        "vocabulary": 2560,
        "low.drills": 2048,
        "low.rewordings": 100000,
        **_for("low high flat", {"updates": 400, "learning_rate": 1e-3}),
        **_for("high flat", {"warm_up_share": 0.0}),
        "evaluation.curve_points": 4,
    },
    "custom": {
        **_ANY_ENCODER,
        "env.time_limit": 1000,
        "low.rewordings": 0,
        **_for("low high flat", {"updates": 2000, "learning_rate": 2e-3, "network.width": 128, "network.memory": 64}),
        **_for("high flat", {"warm_up_share": 0.5, "w_entropy": 0.02, "weight_decay": 0.01}),
        **_for("flat", {"unroll": 16, "discount": 0.99, "trace_decay": 0.9}),
    },
    "subgoals": _SUBGOALS,
    "gpu": _PIXELS,
    "paper": {
        **_PIXELS,
        **_for("low high flat", {"network.encoder": "transformer", "network.channels": 64, "network.layers": 4}),
        **_for("low high flat", {"network.memory": 512, "network.autoregressive_motor": True}),
        **_for("low high flat", {"network.frames_at_once": 256, "updates": 50000, "learning_rate": 3e-4}),
        **_for("flat", {"batch": 64, "envs": 64}),
        **_for("high", {"batch": 32, "envs": 32}),
    },
}


def default(init: object, env: object) -> str:
    return "finetune" if init else "quick" if env is None else "custom"
