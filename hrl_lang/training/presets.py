"""The presets. Each is a list of changes to `cpu`, and `docs/training.md` describes every key."""

from typing import Any

_CLONING = {"updates": 3000, "batch": 64, "unroll": 16, "learning_rate": 4e-3, "weight_decay": 0.01}
_REINFORCING = {
    "updates": 4500,
    "batch": 32,
    "unroll": 16,
    "learning_rate": 4e-3,
    "weight_decay": 0.05,
    "w_bc": 1.0,
    "w_rl": 2.0,
    "w_value": 0.5,
    "w_entropy": 0.0,
    "reward_scale": 1.0,
    "warm_up_share": 0.6,
    "envs": 32,
    "discount": 0.95,
    "trace_decay": 0.9,
}
_NETWORK = {
    "encoder": "objects",
    "channels": 32,
    "heads": 8,
    "layers": 1,
    "width": 192,
    "memory": 128,
    "text_width": 64,
    "autoregressive_motor": False,
}
# The flat agent gets the high level's network, updates, motor steps per update and horizon in seconds.
_FLAT = {"batch": 64, "envs": 64, "unroll": 64, "w_language": 1.0, "discount": 0.9936, "trace_decay": 0.987}

BASE: dict[str, Any] = {
    "agent": "hierarchical",
    "env": {
        "tasks": "KeyChoice,KeyChoiceHard,KeyGateChoice,KeyGateChoiceHard",
        "stages": 3,
        "observation": "objects",
        "height": 72,
        "width": 96,
        "time_limit": 320,
    },
    "demos": {"episodes": 65536, "on_task_share": 0.5, "chains": 10, "chain_share": 0.0, "rehearsal": 0.0},
    "redistribution": {"demos": 0, "agreement": 0.8, "in_order": True, "correction": False, "by_hand": False},
    "vocabulary": 2048,
    "low": {
        **_CLONING,
        "source": "",
        "rewordings": 500000,
        "w_wording": 1.0,
        "network": {**_NETWORK, "heads": 4, "width": 128, "memory": 32},
    },
    "high": {**_REINFORCING, "network": _NETWORK},
    "flat": {**_REINFORCING, **_FLAT, "network": _NETWORK},
    "evaluation": {"episodes": 1000, "curve_episodes": 128, "curve_points": 10, "stop_at": 0.0},
}


def _for(roles: str, changes: dict[str, Any]) -> dict[str, Any]:
    return {f"{role}.{key}": value for role in roles.split() for key, value in changes.items()}


_PIXELS = {
    "env.observation": "pixels",
    "demos.episodes": 131072,
    **_for("low high flat", {"network.encoder": "conv", "network.width": 512, "network.memory": 256}),
    **_for("low high flat", {"network.text_width": 128, "learning_rate": 1e-3}),
    **_for("low", {"updates": 8000, "batch": 256}),
    **_for("high flat", {"updates": 8000}),
    **_for("high", {"batch": 128, "envs": 128}),
    **_for("flat", {"batch": 256, "envs": 256}),
}

PRESETS: dict[str, dict[str, Any]] = {
    "debug": {
        "demos.episodes": 16,
        "env.time_limit": 16,
        "low.rewordings": 64,
        **_for("low high flat", {"updates": 4, "batch": 4, "unroll": 8}),
        **_for("low high flat", {f"network.{size}": 8 for size in ("channels", "width", "memory", "text_width")}),
        **_for("high flat", {"envs": 4, "warm_up_share": 0.0}),
        **_for("evaluation", {"episodes": 4, "curve_episodes": 4, "curve_points": 2}),
    },
    "quick": {
        "low.source": "shipped",
        "demos.episodes": 8192,
        **_for("high flat", {"updates": 1400, "warm_up_share": 0.7}),
        **_for("evaluation", {"episodes": 256, "curve_points": 5}),
    },
    "cpu": {},
    "finetune": {
        "demos.episodes": 4096,
        "demos.rehearsal": 0.75,
        "vocabulary": 2560,
        "low.rewordings": 100000,
        **_for("low high flat", {"updates": 400, "learning_rate": 1e-3}),
        **_for("high flat", {"warm_up_share": 0.0}),
        "evaluation.curve_points": 4,
    },
    "custom": {
        "env.time_limit": 1000,
        "low.rewordings": 0,
        **_for("low high flat", {"updates": 2000, "learning_rate": 2e-3, "network.width": 128, "network.memory": 64}),
        **_for("high flat", {"warm_up_share": 0.5, "w_entropy": 0.02, "weight_decay": 0.01}),
        **_for("flat", {"unroll": 16, "discount": 0.99, "trace_decay": 0.9}),
    },
    "gpu": _PIXELS,
    "paper": {
        **_PIXELS,
        **_for("low high flat", {"network.encoder": "transformer", "network.channels": 64, "network.layers": 4}),
        **_for("low high flat", {"network.memory": 512, "network.autoregressive_motor": True}),
        **_for("low high flat", {"updates": 50000, "learning_rate": 3e-4}),
        **_for("flat", {"batch": 64, "envs": 64}),
        **_for("high", {"batch": 32, "envs": 32}),
    },
}


def default(init: object, env: object) -> str:
    return "finetune" if init else "quick" if env is None else "custom"
