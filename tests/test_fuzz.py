"""Damaged files give an error message or a usable result, never a traceback. `HRL_LANG_FUZZ` sets the rounds."""

import contextlib
import dataclasses
import gzip
import io
import json
import os
import random
import shutil
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest

import align
import hrl_lang
from align.io.matrices import read_matrix
from hrl_lang.config import RedistributionConfig, TurnConfig
from hrl_lang.demos import batching, holdout, listing, store
from hrl_lang.training import metrics, redistribution
from hrl_lang.training.folder import SHIPPED, read_evaluation, read_tokenizer
from hrl_lang.worlds.keygate.players import phrase_file

TESTS, ROUNDS = Path(__file__).parent, int(os.environ.get("HRL_LANG_FUZZ", 40))
RUN, DEMOS = TESTS / "released/v1/corridor_run", TESTS / "released/v1/keygate_demos"
BYTES = [b"", b'"', b"'", b",", b";", b"\t", b"\n", b"\r", b"\0", b"\xff", b"\xff\xfe", b"-", b">", b"#", b"[" * 2000]
BYTES += [b"nan", b"1e999", b"9" * 5000, b"\\ud800", "²".encode(), b"{", b"}", b"=", b" "]
VALUES = [None, True, -1, 0, 0.5, 10**30, float("nan"), "", "x", "\ud800", [], [[]], [None], {}, {"x": 1}]
ARRAYS = [np.array(1), np.zeros(0), np.zeros((3, 0)), np.array(["a"] * 3), np.full(3, np.nan), np.ones(3, complex)]


def damaged(content, rng):
    """Most changes to bytes only fail a parser or a checksum, so others are made within the structure."""
    if content.startswith(b"PK") and rng.random() < 0.8:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        name = rng.choice([name for name in members for _ in range(20 if name.endswith(".json") else 1)])
        members[name] = damaged(members[name], rng)
        return zipped(members)
    if content.startswith(b"\x93NUMPY") and rng.random() < 0.7:
        return npy(rng.choice(ARRAYS))
    if rng.random() < 0.8:
        with contextlib.suppress(ValueError):
            return json.dumps(changed(json.loads(content), rng)).encode()
        with contextlib.suppress(ValueError):
            return "".join(f"{json.dumps(changed(json.loads(line), rng))}\n" for line in content.splitlines()).encode()
    for _ in range(rng.randint(1, 3)):
        start = rng.randint(0, len(content))
        end = start + rng.choice([0, 1, 1, 3, 20, len(content)])
        content = content[:start] + rng.choice([*BYTES, rng.randbytes(2), 2 * content[start:end]]) + content[end:]
    return content


def changed(value, rng):
    if not isinstance(value, dict | list) or not value or rng.random() < 0.1:
        return rng.choice(VALUES)
    place = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.1:
        del value[place]
    else:
        value[place] = changed(value[place], rng)
    return value


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def npy(array):
    np.save(content := io.BytesIO(), array)
    return content.getvalue()


def fuzz(path, use):
    sound, refused = path.read_bytes(), 0
    use()
    for seed in range(ROUNDS):
        path.write_bytes(damaged(sound, random.Random(seed)))
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", align.InputWarning)
                use()
        except hrl_lang.InputError:
            refused += 1
        except Exception as error:
            error.add_note(f"Seed {seed} made {path}.")
            raise
    assert refused


TABLE = b'episode,step,event,reward\n1,0,key,0\n1,1,"door, red",0\n1,2,gold,1.5\n2,0,key,0\n2,1,gold,1\n'
FILES = {
    "log.csv": (TABLE, align.read),
    "log.csv.gz": (gzip.compress(TABLE), align.read),
    "log.tsv": (TABLE.replace(b",", b"\t").decode().encode("utf-16"), align.read),
    "episodes.jsonl": (
        b'{"events": ["key", ["door", 1], 7], "return": 1}\n{"events": [], "return": 0}\n',
        align.read,
    ),
    "rows.jsonl": (
        b'{"episode": 1, "step": 0, "event": "key", "reward": 1}\n{"episode": 1, "step": 1, "event": 2}\n',
        align.read,
    ),
    "dated.csv": (b"Case ID;Activity;Timestamp\n1;key;13.01.2024 09:00\n1;door;14.01.2024 10:00\n", align.read),
    "log.zip": (zipped({"log.csv": TABLE}), align.read),
    "log.xes": (b'<log><trace><event><string key="concept:name" value="key"/></event></trace></log>', align.read),
    "buffer.npz": (
        zipped({f"{key}.npy": npy(np.arange(3) % 2) for key in ("obs", "done", "return", "reward")}),
        align.read,
    ),
    "family.fa": (b">one\nMKV-LA\nGG\n>two\nmkla*\n", align.read),
    "states.npz": (zipped({"inventory_log.npy": npy(np.arange(3)), "reward.npy": npy(np.ones(2))}), align.read),
    "matrix.csv": (b",A,B\nA,2.5,-1\nB,-1,3\n", read_matrix),
    "phrases.tsv": (b"label\ttext\ndrop\tlet go\ndrop\tput it down\n", lambda path: phrase_file.read(path, ["drop"])),
}


@pytest.mark.parametrize("name", FILES)
def test_input_files(name, tmp_path):
    content, read = FILES[name]
    (tmp_path / name).write_bytes(content)
    fuzz(tmp_path / name, lambda: read(tmp_path / name))


@pytest.mark.parametrize("kind", ["given", "states", "features", "deltas", "rudder"])
def test_models(kind, tmp_path):
    path = Path(shutil.copy(TESTS / f"align/samples/v1_{kind}.json", tmp_path))

    def use():
        model = (align.rudder if kind == "rudder" else align).load(path)
        model.redistribute(model.alphabet[:2] if kind == "rudder" else model.subgoals(), 1)
        model.save(tmp_path / "again.json")

    fuzz(path, use)


@pytest.mark.parametrize("name", ["demos.json", "shard-00000.npz"])
def test_demonstration_sets(name, tmp_path):
    folder, tokenizer = shutil.copytree(DEMOS, tmp_path / "set"), read_tokenizer(SHIPPED)

    def use():
        demos = store.load(folder)
        "".join(str(cell) for table in listing.TABLES.values() for row in table(demos) for cell in row).encode()
        batching.corpora(demos, holdout.split(demos), tokenizer, TurnConfig())[0].read(range(2), 2, 8, motor=True)

    fuzz(folder / name, use)


@pytest.mark.parametrize("name", ["run.json", "tokenizer.model", "high.npz"])
def test_agents(name, tmp_path):
    folder = shutil.copytree(SHIPPED, tmp_path / "run")
    fuzz(folder / name, lambda: hrl_lang.load(folder).tokenizer.encode(["turn left"]))


@pytest.mark.parametrize("name", ["metrics.jsonl", "evaluation.json", "subgoals.json"])
def test_the_records_of_a_run(name, tmp_path):
    folder, agent = shutil.copytree(RUN, tmp_path / "run"), hrl_lang.load()
    agent = dataclasses.replace(agent, config=dataclasses.replace(agent.config, redistribution=RedistributionConfig(2)))

    def use():
        read_evaluation(folder).table()
        sum(row["update"] + row.get("loss", 0) + row["env_steps"] for row in metrics.read(folder))
        [f"{one.support:.0%}" for one in redistribution.read(folder, agent).named]

    fuzz(folder / name, use)
