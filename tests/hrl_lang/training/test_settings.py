import dataclasses
import json

import gymnasium
import pytest

import hrl_lang
from hrl_lang import InputError, envs
from hrl_lang.envs import identity
from hrl_lang.envs.adapters.hosted import from_gymnasium
from hrl_lang.training import folder, recipes, request, settings
from tests.hrl_lang import line
from tests.hrl_lang.line import Line


@pytest.mark.parametrize(
    ("preset", "given", "message"),
    [
        ("quick", {"vocabulary": 512}, "vocabulary has no effect, since the run has a reused low level"),
        ("cpu", {"env.stages": 2}, "env.stages has no effect"),
        ("cpu", {"demos.chains": 5}, "demos.chains has no effect"),
        ("cpu", {"demos.chain_share": 0.1}, "demos.chain_share has no effect"),
        ("cpu", {"demos.rehearsal": 0.5}, "demos.rehearsal has no effect"),
        ("cpu", {"env.height": 64}, "env.height has no effect"),
        ("cpu", {"env.width": 64}, "env.width has no effect"),
        ("gpu", {"high.network.layers": 2}, "high.network.layers has no effect, since the encoder is conv"),
        ("gpu", {"low.network.heads": 2}, "low.network.heads has no effect"),
        ("cpu", {"high.network.autoregressive_motor": True}, "no motor head"),
        ("cpu", {"high.w_rl": 0, "high.discount": 0.9}, "high.discount has no effect, since high.w_rl is 0"),
        ("cpu", {"high.w_rl": 0, "high.warm_up_share": 0.5}, "high.warm_up_share has no effect"),
        ("cpu", {"high.w_bc": 0, "high.warm_up_share": 0.5}, "high.warm_up_share has no effect"),
        ("cpu", {"high.warm_up_share": 1, "high.envs": 4}, "high.envs has no effect"),
        ("cpu", {"high.warm_up_share": 1, "redistribution.demos": 2}, "high.warm_up_share leaves no update for RL"),
        ("cpu", {"redistribution.agreement": 0.5}, "redistribution.agreement has no effect"),
        ("cpu", {"low.w_entropy": 0.1}, "low.w_entropy has no effect"),
        ("cpu", {"low.rewordings": 0, "low.w_wording": 2}, "low.w_wording has no effect"),
        ("cpu", {"agent": "flat", "turn.until_reached": True}, "turn.until_reached has no effect"),
        ("cpu", {"turn.until_reached": True}, "turn.until_reached needs an environment with"),
        ("cpu", {"low.w_rl": 1}, "low.w_rl needs an environment with"),
        ("cpu", {"env.tasks": "FourRooms"}, "give it as --env"),
    ],
)
def test_a_setting_that_cannot_take_effect_is_refused_by_name(preset, given, message, tmp_path):
    with pytest.raises(InputError, match=message):
        hrl_lang.train(tmp_path, preset, config=given)
    assert not list(tmp_path.iterdir())


def test_quick_trains_for_longer_in_key_chain_and_debug_does_not(tmp_path):
    quick, debug = (
        request.settle(tmp_path, name, {"env.tasks": "KeyChain"}).config.high for name in ("quick", "debug")
    )
    assert (quick.updates, quick.envs, quick.first_rl_update, debug.updates) == (1750, 32, 1050, 4)


def test_a_quick_run_of_version_2_resumes_with_its_own_updates(tmp_path):
    former = {"high.updates": 1750, "high.batch": 32, "high.envs": 32, "high.warm_up_share": 0.8}
    former |= {"demos.episodes": 12288, "demos.on_task_share": 0.5, "evaluation.curve_points": 3}
    request.settle(tmp_path, "quick", former).header.write(tmp_path)
    (tmp_path / "run.json").write_text(json.dumps(json.loads((tmp_path / "run.json").read_text()) | {"version": 2}))
    stored = folder.read_header(tmp_path)
    assert stored.config.high.updates == 1750 and request.settle(tmp_path, "quick").changes_from(stored) == []


@pytest.mark.parametrize("key", ["env.stages", "env.height", "demos.episodes", "demos.rehearsal", "demos.chain_share"])
def test_a_setting_of_the_built_in_world_is_refused_in_another(key, tmp_path):
    with pytest.raises(InputError, match=f"{key} has no effect"):
        hrl_lang.train(tmp_path, env=Line(), config={key: settings.DEFAULTS[key]})


def test_a_config_is_frozen_and_comes_back_from_its_settings():
    config = settings.build("paper", {"high.network.width": "7"})
    assert type(config).of(config.settings) == config and config.high.network.width == 7
    with pytest.raises(dataclasses.FrozenInstanceError):
        config.high.network.width = 8


class Other(Line):
    pass


def lake(**options):
    return from_gymnasium(lambda: gymnasium.make("FrozenLake-v1", **options))


def bare_lake(**options):
    return from_gymnasium(lambda: gymnasium.envs.toy_text.FrozenLakeEnv(**options))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (lambda: lake(is_slippery=True), lambda: lake(is_slippery=False)),
        (lambda: bare_lake(is_slippery=True), lambda: bare_lake(is_slippery=False)),
        (lambda: envs.TimeLimit(Line(), 5), lambda: envs.TimeLimit(Other(), 5)),
    ],
)
def test_environments_that_differ_have_different_checksums(one, other):
    assert identity.fingerprint(one()) == identity.fingerprint(one()) != identity.fingerprint(other())


def test_a_long_sentence_is_learned_whole(tmp_path):
    long = " ".join(["go", "right"] * 20) + " no left"
    episodes = [dataclasses.replace(line.demonstration(start), sentences={0: long}) for start in (0, 1)]
    hrl_lang.save_demos(tmp_path / "demos", episodes, played_by="scripted")
    asked = request.settle(tmp_path, "custom", {}, tmp_path / "demos", 0, None, Line())
    asked.header.write(tmp_path)
    agent, stages = recipes.prepare(tmp_path, asked)
    batches = stages["high"](agent.with_params("low", {})).data(range(1))
    assert agent.tokenizer.decode(batches.action[0, 0, 0]) == long
    assert folder.read_tokenizer(tmp_path).fits(long)
