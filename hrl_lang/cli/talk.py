"""The command that lets a language model be the high level."""

import json as json_format
from typing import Any

from absl import flags

from hrl_lang import progress
from hrl_lang.cli.command import Command, define_env, define_run, define_seed
from hrl_lang.errors import InputError


def _define_llm(values: flags.FlagValues) -> None:
    model = "A Hugging Face model's name or folder or, with --url, the endpoint's name for a model."
    flags.DEFINE_string("model", None, model, flag_values=values)
    url = "An OpenAI-compatible endpoint, such as http://localhost:8000/v1. Its key comes from HRL_LANG_API_KEY."
    flags.DEFINE_string("url", None, url, flag_values=values)
    flags.DEFINE_float("timeout", 60, "With --url, the seconds to wait for a silent server.", flag_values=values)
    flags.DEFINE_integer("retries", 3, "With --url, how often to try again.", lower_bound=0, flag_values=values)
    options = """With --url, more fields for each request, as in '{"temperature": 0}'."""
    flags.DEFINE_string("options", None, options, flag_values=values)
    flags.DEFINE_string("device", "cpu", "Without --url, the PyTorch device.", flag_values=values)
    define_run(values)
    define_env(values)
    flags.DEFINE_string("task", None, "The task to play. Without it, all the agent's.", flag_values=values)
    flags.DEFINE_integer("episodes", 5, "How many levels of each task.", lower_bound=1, flag_values=values)
    define_seed(values)
    flags.DEFINE_string("out", None, "A demonstration set, new or not, to add the episodes to.", flag_values=values)
    flags.DEFINE_boolean("json", False, "Print JSON in place of a table.", flag_values=values)


def talk(
    model: str,
    url: str | None,
    timeout: float,
    retries: int,
    options: str | None,
    device: str,
    run: str | None,
    env: str | None,
    task: str | None,
    episodes: int,
    seed: int,
    out: str | None,
    json: bool,
) -> None:
    """Has a language model command the low level, and measures its success."""
    if url is None and options is not None:
        raise InputError("--options is for an endpoint; give its --url too.")
    if out == "":
        raise InputError("--out is empty; give a folder, or leave the flag out.")
    fields = _parse_options(options)
    from hrl_lang import llm, seeds
    from hrl_lang.llm import series

    seeds.check(seed)
    _, tasks = series.prepare(run, env, task)  # Before a model is downloaded.
    speaker = (
        llm.HuggingFace(model, device=device)
        if url is None
        else llm.Endpoint(url, model, timeout=timeout, retries=retries, options=fields)
    )
    result = llm.play(speaker, episodes, tasks=tasks, seed=seed, run=run, out=out, env=env)
    if out is not None:
        progress.note(f"Added {episodes * len(tasks)} episodes to {out}")
    print(json_format.dumps(result.as_dict()) if json else result.table())


def _parse_options(text: str | None) -> dict[str, Any]:
    try:
        options = json_format.loads(text or "{}")
    except ValueError:
        options = None
    if not isinstance(options, dict):
        raise InputError("""--options must be a JSON object, as in --options='{"temperature": 0}'.""")
    return options


COMMANDS = {"llm": Command(_define_llm, talk, required=("model",))}
