"""The pseudonyms of a study, kept in its set, so that they outlast a server and are shared between servers.

A person is on the roster from their first consent until they withdraw. A server saves no episode of anyone else.
"""

import secrets
import unicodedata
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from hrl_lang import files
from hrl_lang.demos import store
from hrl_lang.demos.demonstrations import Episode

FILE, VERSION = "people.json", 1
_WHAT = "roster"


class Roster(NamedTuple):
    study: str  # A random id. It links unsaved episodes to the set, even if the set is moved.
    names: frozenset[str]


def tidy(name: str) -> str:
    """Normalises the spelling of a pseudonym, since withdrawals and splits compare names."""
    tidied = " ".join(unicodedata.normalize("NFKC", name).lower().split())
    return (
        name if tidied == name else tidy(tidied)
    )  # A small letter may compose with an accent that its capital cannot.


def pseudonyms(episodes: Collection[Episode]) -> set[str]:
    return {tidy(person.name) for episode in episodes for person in episode.people}


def exists(folder: Path) -> bool:
    return (folder / FILE).exists()


def read(folder: Path) -> Roster:
    fields = files.read_header(folder / FILE, _WHAT, VERSION, "restore it, or start `hrl-lang serve` without it")
    with files.reading(folder / FILE):
        if not fields["study"].isalnum():  # It names a folder.
            raise ValueError("its study is not letters and digits")
        return Roster(fields["study"], frozenset(map(tidy, fields["names"])))


def write(folder: Path, roster: Roster) -> None:
    """Writes the roster. The caller must hold the set's lock."""
    files.write_header(folder / FILE, _WHAT, VERSION, {"study": roster.study, "names": sorted(roster.names)})


def start(folder: Path) -> tuple[Roster, list[Episode]]:
    """Makes sure that the set has a roster, with everyone who is in its episodes. Gives those episodes too."""
    with store.locked(folder):
        episodes = [one for shard in store.catalogue(store.shard_paths(folder)).values() for one in shard]
        study, names = read(folder) if exists(folder) else (secrets.token_hex(8), frozenset[str]())
        write(folder, roster := Roster(study, names | pseudonyms(episodes)))
    return roster, episodes


def enrol(folder: Path, name: str) -> bool:
    """Adds a pseudonym, and returns whether it was new."""
    with store.locked(folder):
        study, names = read(folder)
        if name not in names:
            write(folder, Roster(study, names | {name}))
    return name not in names
