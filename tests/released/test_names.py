"""The names, arguments and flags that the released manual shows. Programs that use them must keep working."""

import importlib
import inspect

import pytest

import align.cli
import hrl_lang.cli.main

# Each name has its arguments: those that may be given by position, in order, and after "*" those given by name.
NAMES = {
    "hrl_lang": {
        "load": "run env",
        "train": "out preset * config demos seed init env",
        "record": "env folder * played_by name consent",
        "evaluate": "agent episodes * seed",
        "play": "agent task * seed",
        "command": "agent * steps task seed",
        "Demonstration": "observations actions rewards sentences terminated",
        "save_demos": "folder episodes * played_by",
        "InputError": "",
    },
    "hrl_lang.envs": {
        **dict.fromkeys(["make", "TASKS", "AutoReset", "TimeStep", "Environment", "encode_mission", "rooms"], ""),
        "Outcome": "reward terminated truncated",
        "ActionSpec": "sizes",
        "BoxSpec": "low high",
        "TimeLimit": "env steps",
        "check": "env",
    },
    "hrl_lang.envs.redistribution": {"DelayReward": "env", "RedistributeReward": "env model events"},
    "hrl_lang.envs.adapters.hosted": {"from_gymnasium": "make time_limit"},
    "hrl_lang.envs.adapters.brax": dict.fromkeys(
        ["from_brax", "to_brax", "register", "wrap_for_training", "train_ppo"], ""
    ),
    "hrl_lang.envs.adapters.gymnax": {"from_gymnax": "env params"},
    "hrl_lang.envs.adapters.gymnasium": {"GymnasiumEnv": "env", "GymnasiumVectorEnv": "env num_envs"},
    "hrl_lang.envs.adapters.craftax": {"make": ""},
    "hrl_lang.llm": {
        "play": "speaker episodes * tasks seed run out name",
        "History": "views sentences",
        "HuggingFace": "model * device max_tokens",
        "Endpoint": "url model * timeout retries backoff options",
        "Result": "",
    },
    "align": {"fit": "demos returns", "load": "path", "prefix_scores": "pssm events", "Model": "", "InputError": ""},
    "align.rudder": dict.fromkeys(["fit", "load", "Model"], ""),
    "align.gymnasium": {"RedistributeReward": "env model events * correction observe_progress"},
    "align.minari": {"fit": "dataset events", "read": ""},
}
FLAGS = {
    "hrl-lang collect": "out episodes seed on_task_share tasks stages",
    "hrl-lang train": "out preset demos seed init env distributed coordinator processes process",
    "hrl-lang eval": "run env episodes seed json phrases",
    "hrl-lang watch": "run task seed out",
    "hrl-lang serve": "run out consent pseudonyms tasks time_limit games seed host port url",
    "hrl-lang llm": "model url timeout retries options device run task episodes seed out json",
    "hrl-lang demos list": "by format",
    "hrl-lang demos replay": "episode out",
    "hrl-lang demos split": "out people test_share",
    "hrl-lang demos mix": "out repeat",
    "hrl-lang demos export": "minari observation",
    "hrl-lang demos import": "out played_by",
    "align-rudder fit": "out json plots threshold min_return strategies episode_column event_column",
    "align-rudder redistribute": "model format out plots",
    "align-rudder msa": "matrix gap_open gap_extend format",
}
NETWORK = "encoder channels heads layers width memory text_width autoregressive_motor"
CLONING = ["updates", "batch", "unroll", "learning_rate", "weight_decay", *(f"network.{n}" for n in NETWORK.split())]
RL = "w_bc w_rl w_value w_entropy reward_scale warm_up_share envs discount trace_decay"
SETTINGS = {
    "env": "tasks stages observation height width time_limit",
    "demos": "episodes on_task_share rehearsal chains chain_share",
    "redistribution": "demos agreement in_order correction by_hand",
    "evaluation": "episodes curve_points curve_episodes stop_at",
    "low": " ".join([*CLONING, "rewordings w_wording source"]),
    "high": " ".join([*CLONING, RL]),
    "flat": " ".join([*CLONING, RL, "w_language"]),
}


@pytest.mark.parametrize("module", NAMES)
def test_names_keep_their_places_and_arguments(module):
    for name, arguments in NAMES[module].items():
        found = getattr(importlib.import_module(module), name)
        by_position, _, by_name = (part.split() for part in arguments.partition("*"))
        if arguments:
            parameters = list(inspect.signature(found).parameters)
            assert parameters[: len(by_position)] == by_position and set(by_name) <= set(parameters), name


def help_of(command, capsys):
    program, *words = command.split()
    assert (hrl_lang.cli.main if program == "hrl-lang" else align.cli).main([*words, "--help"]) == 0
    return capsys.readouterr().out


@pytest.mark.parametrize("command", FLAGS)
def test_commands_keep_their_flags(command, capsys):
    shown = help_of(command, capsys).split()
    assert not [flag for flag in FLAGS[command].split() if f"--{flag}" not in shown]


def test_settings_and_presets_keep_their_names(capsys):
    shown = help_of("hrl-lang train", capsys)
    keys = ["agent", "vocabulary", *(f"{part}.{name}" for part, names in SETTINGS.items() for name in names.split())]
    assert not [key for key in keys if f"--config.{key}=" not in shown]
    assert all(preset in shown for preset in ("debug", "quick", "cpu", "finetune", "custom", "gpu", "paper"))
