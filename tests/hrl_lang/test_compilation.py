import importlib.metadata
import os
import warnings

import jax
import pytest

from hrl_lang import compilation
from hrl_lang.training import hosts


@pytest.fixture
def variables(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"XDG_CACHE_HOME": str(tmp_path)})
    monkeypatch.setattr(warnings, "showwarning", warnings.showwarning)
    return os.environ


def test_the_cache_is_private_and_forgets_old_and_empty_entries(variables, tmp_path):
    compilation.use_cache()
    cache = tmp_path / "hrl-lang"
    assert variables.pop("JAX_COMPILATION_CACHE_DIR") == str(cache) and cache.stat().st_mode & 0o777 == 0o700
    for name in ("old-cache", "new-cache"):
        (cache / name).write_text("code")
    (cache / "empty-cache").touch()
    os.utime(cache / "old-cache", (0, 0))
    compilation.use_cache()
    assert [path.name for path in cache.iterdir()] == ["new-cache"]


def test_an_entry_that_was_cut_short_is_dropped(variables, tmp_path):
    compilation.use_cache()
    for name in ("jit_train-1-cache", "jit_start-2-cache"):
        (tmp_path / "hrl-lang" / name).write_text("co")
    complaint = UserWarning("Error reading persistent compilation cache entry for 'jit_train': error: truncated")
    warnings.showwarning(complaint, UserWarning, "compiler.py", 1)
    assert [path.name for path in (tmp_path / "hrl-lang").iterdir()] == ["jit_start-2-cache"]


def test_a_cache_that_others_can_write_to_is_not_used(variables, tmp_path):
    (tmp_path / "hrl-lang").mkdir()
    (tmp_path / "hrl-lang").chmod(0o777)
    compilation.use_cache()
    assert "JAX_COMPILATION_CACHE_DIR" not in variables


def test_each_release_of_jax_gets_the_flags_that_it_knows(variables, monkeypatch):
    for version, has_old_emitters in {"0.10.2": True, "0.12.2": False}.items():
        monkeypatch.setattr(importlib.metadata, "version", {"jaxlib": version}.get)
        compilation.speed_up()
        flags = variables.pop("XLA_FLAGS")
        assert "expensive_passes" in flags and ("fusion_emitters" in flags) == has_old_emitters


def test_with_an_accelerators_plugin_the_flags_are_left_alone(variables, tmp_path, monkeypatch):
    (tmp_path / "jax_plugins").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    compilation.speed_up()
    assert "XLA_FLAGS" not in variables


def test_hosts_do_not_wait_for_each_other_to_tune_kernels(variables, monkeypatch):
    seen = []
    monkeypatch.setattr(jax.distributed, "initialize", lambda *_, **__: seen.append(variables["XLA_FLAGS"]))
    monkeypatch.setattr(jax.config, "update", lambda *_: None)
    hosts.join("localhost:1", 2, 0)
    assert seen == ["--xla_gpu_shard_autotuning=false"]


def test_the_users_own_settings_win(variables):
    variables |= {"JAX_COMPILATION_CACHE_DIR": "mine", "XLA_FLAGS": "--xla_backend_optimization_level=3"}
    compilation.use_cache()
    compilation.speed_up()
    assert variables["JAX_COMPILATION_CACHE_DIR"] == "mine"
    assert [flag[-1] for flag in variables["XLA_FLAGS"].split() if "optimization_level" in flag] == ["3"]
