"""The commands that manage demonstration sets: `demos list`, `replay`, `mix` and the rest."""

import csv
import io
import sys
from collections.abc import Iterable

from absl import flags

from hrl_lang import files, progress
from hrl_lang.cli.command import Command, define_env, define_seed, gif_path, path_of
from hrl_lang.errors import InputError
from hrl_lang.progress import printable

_TEST_SHARE = 0.2
_SIDES = ("train", "test")


def _define_list(values: flags.FlagValues) -> None:
    rows = ["episode", "person", "sentence", "consent"]
    flags.DEFINE_enum("by", "episode", rows, "What each row is.", flag_values=values)
    flags.DEFINE_enum("format", "table", ["table", "csv"], "How to print the rows.", flag_values=values)


def list_set(folder: str, by: str, format: str) -> None:
    """Lists a set's episodes, people, sentences or consents."""
    from hrl_lang.demos import listing, store

    _print_rows(listing.TABLES[by](store.load(path_of(folder))), format)


def _print_rows(cells: Iterable[tuple[object, ...]], format: str = "table") -> None:
    from align.plumbing.cells import guard_cell

    rows = [[str(cell) for cell in row] for row in cells]
    if isinstance(sys.stdout, io.TextIOWrapper):  # People type what the locale's encoding may lack.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    if format == "csv":
        # Every cell is quoted, or a spreadsheet that splits at semicolons would find a formula after one.
        writer = csv.writer(sys.stdout, lineterminator="\n", quoting=csv.QUOTE_ALL)
        writer.writerows(map(guard_cell, row) for row in rows)
        return
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def _define_replay(values: flags.FlagValues) -> None:
    flags.DEFINE_string("out", None, "The GIF file to write.", flag_values=values)
    flags.DEFINE_integer("episode", 0, "Its number in `demos list`.", lower_bound=0, flag_values=values)


def replay(folder: str, out: str, episode: int) -> None:
    """Saves a stored episode as a captioned GIF."""
    path = gif_path(out)
    from hrl_lang.demos import store
    from hrl_lang.reports import episodes

    demos = store.load(path_of(folder))
    if episode >= len(demos.episodes):
        raise InputError(f"{folder} has no episode {episode}; choose from 0 to {len(demos.episodes) - 1}.")
    recording = episodes.replay(demos, episode)
    recording.save(path)
    print(f"Wrote the {recording.steps} steps of episode {episode} to {out}")


def validate(folder: str) -> None:
    """Reads all of a set, and prints every fault in it."""
    from hrl_lang.demos import curation, store

    episodes, faults = curation.validate(path_of(folder))
    if faults:
        print("\n".join(map(printable, faults)))
        raise InputError(
            f"Faults in {folder}: {len(faults)}. Restore those shards, or delete them here and in {store.HEADER}."
        )
    steps, people = sum(episode.steps for episode in episodes), curation.people_in(episodes)
    print(f"{folder} is sound. Episodes: {len(episodes)}; steps: {steps}; people: {len(people)}.")
    if sum(episode.steps > 0 for episode in episodes) < 2:
        progress.note("Training needs 2 episodes or more.")


def _define_mix(values: flags.FlagValues) -> None:
    flags.DEFINE_string("out", None, "A new folder for the mixture.", flag_values=values)
    flags.DEFINE_integer(
        "repeat", 1, "How many times the set with the fewest steps goes in.", 1, 10_000, flag_values=values
    )


def mix(*folders: str, out: str, repeat: int) -> None:
    """Joins sets into a new one, such as people's with the scripts'."""
    from hrl_lang.demos import copies, curation, store
    from hrl_lang.demos.demonstrations import check_alike

    store.check_free(path_of(out))
    sets = [store.load(path_of(folder)) for folder in folders]
    check_alike(sets)
    steps = [sum(episode.steps for episode in demos.episodes) for demos in sets]
    times = [repeat if number == steps.index(min(steps)) else 1 for number in range(len(sets))]
    parts = [
        {"set": path_of(folder).resolve().name, "episodes": len(demos.episodes), "steps": size, "times": count}
        for folder, demos, size, count in zip(folders, sets, steps, times, strict=True)
    ]
    shards = (
        shard
        for demos, count in zip(sets, times, strict=True)
        for shard in curation.in_shards(demos, [*range(len(demos.episodes))] * count)
    )
    if any(curation.people_in(demos.episodes) for demos in sets):
        copies.note(*map(path_of, (*folders, out)))
    store.save(path_of(out), shards, {"mixture": parts, **store.shared_notes(*map(path_of, folders))})
    weights = [size * count for size, count in zip(steps, times, strict=True)]
    for part, weight in zip(parts, weights, strict=True):
        share = weight / max(1, sum(weights))
        print(f"{part['set']}: {part['episodes']} episodes x {part['times']}, {share:.1%} of the steps")
    print(f"Wrote {out}")


def _define_split(values: flags.FlagValues) -> None:
    flags.DEFINE_string("out", None, "A new folder, which gets the sets `train` and `test`.", flag_values=values)
    flags.DEFINE_list(
        "people", None, "Who goes to `test`, with their partners. Without it, they are drawn.", flag_values=values
    )
    share = f"The share of people's episodes to draw for `test`. Without it, {_TEST_SHARE}."
    flags.DEFINE_float("test_share", None, share, flag_values=values)
    define_seed(values)


def split(folder: str, out: str, people: list[str] | None, test_share: float | None, seed: int) -> None:
    """Splits a set by person, so that an agent is tested on people whom it has never met."""
    if people is not None and test_share is not None:
        raise InputError("--people and --test_share both choose the test set; drop one.")
    if test_share is not None and not 0 < test_share < 1:
        raise InputError(f"--test_share must lie between 0 and 1, not {test_share}.")
    from hrl_lang import seeds
    from hrl_lang.demos import copies, curation, store
    from hrl_lang.demos.roster import tidy

    seeds.check(seed)
    if not any((path_of(out) / side).exists() for side in _SIDES):
        files.check_unused(path_of(out), "split")
    for side in _SIDES:
        store.check_free(path_of(out) / side)
    demos = store.load(path_of(folder))
    if not curation.people_in(demos.episodes):
        raise InputError(f"No person plays in {folder}; give a set that `hrl-lang serve` recorded.")
    chosen = (
        curation.draw_people(demos.episodes, test_share or _TEST_SHARE, seed)
        if people is None
        else {tidy(name) for name in people}
    )
    sides = dict(zip(_SIDES, curation.split(demos.episodes, chosen), strict=True))
    if not all(sides.values()):
        raise InputError("With their partners, that leaves one side without episodes; name other --people.")
    notes = {"split": path_of(folder).resolve().name, **store.shared_notes(path_of(folder))}
    parts = {
        path_of(out) / side: (curation.in_shards(demos, numbers), notes | {"side": side})
        for side, numbers in sides.items()
    }
    copies.note(path_of(folder), *parts)
    store.save_together(parts)
    for side, numbers in sides.items():
        cast = curation.people_in([demos.episodes[number] for number in numbers])
        print(printable(f"{path_of(out) / side}: {len(numbers)} episodes; people: {', '.join(sorted(cast))}"))


def _define_remove(values: flags.FlagValues) -> None:
    flags.DEFINE_string("person", None, "The pseudonym of the person who withdraws.", flag_values=values)
    flags.DEFINE_boolean("yes", False, "Does not ask first.", flag_values=values)
    search = "Where else to look for copies and runs, such as those that you moved or copied yourself."
    flags.DEFINE_string("search", ".", search, flag_values=values)


def remove(folder: str, person: str, yes: bool, search: str) -> None:
    """Removes every episode that a person took part in, from a set and its copies, even while a server records."""
    if not path_of(search).is_dir():
        raise InputError(f"--search={search} is not a folder; give the one that holds your runs.")
    from hrl_lang.cli import lineage
    from hrl_lang.demos import listing, roster, withdrawal

    name, path = roster.tidy(person), path_of(folder)
    if episodes := withdrawal.episodes_of(path, name):
        _print_rows(listing.brief(episodes))
    theirs, places, holders = set(withdrawal.marks_in(path, name)), lineage.search(path, path_of(search)), []
    for place, held in lineage.holdings(places, name):
        if isinstance(held, InputError):
            print(printable(f"Not checked: {place}. {held}"))
            continue
        if count := sum(mark in theirs for mark in held):
            holders.append(place)
            print(printable(f"{place} has copies ({count}), which go too."))
        if others := len(held) - count:  # In another study, the pseudonym may be another person's.
            cure = "If that is the same person, remove them there too."
            print(printable(f"{place} has other episodes under the name {name} ({others}). {cure}"))
    # Before the removal, since a run is recognised by the checksum of the set as it was.
    for line in lineage.advice(path, name, list(episodes.values()), places):
        print(printable(line), flush=True)
    if not yes:
        _confirm(printable(f"Remove {name} and their episodes ({len(episodes)}) from {folder}? It cannot be undone."))
    # The set itself comes last, since a repeated command knows the copies by its episodes.
    unreadable = [file for place in holders for file in lineage.remove_copies(place, name, theirs)]
    removal = withdrawal.remove(path, name)
    print(
        printable(
            f"Removed {name} from {', '.join(map(str, [folder, *holders]))}. Episodes removed: {removal.episodes}."
        )
    )
    if unreadable := removal.unreadable + unreadable:
        raise withdrawal.unreadable_error(unreadable, name)


def _confirm(question: str) -> None:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not (answer and sys.stdin.isatty()):  # Otherwise the terminal has ended the line.
        print(file=sys.stderr)
    if answer.strip().lower() not in ("y", "yes"):
        raise InputError("Nothing was removed; answer y, or add --yes.")


def _define_export(values: flags.FlagValues) -> None:
    flags.DEFINE_string("minari", None, "The new Minari data set's id, such as keys-v0.", flag_values=values)
    drawn = "What to draw for the key and gate tasks."
    flags.DEFINE_enum("observation", "objects", ["objects", "pixels"], drawn, flag_values=values)
    define_env(values)


def export(folder: str, minari: str, observation: str, env: str | None) -> None:
    """Copies a set, sentences included, into Minari's local store."""
    from hrl_lang import envs
    from hrl_lang.demos import minari as bridge
    from hrl_lang.envs import worlds

    world = None if env is None else worlds.open_world({}, env)
    count = bridge.export(path_of(folder), minari, envs.make(envs.TASKS, observation), world)
    print(f"Wrote {count} episodes to the Minari data set {minari}")


def _define_import(values: flags.FlagValues) -> None:
    flags.DEFINE_string("out", None, "A new folder for the set.", flag_values=values)
    who = "Who played. A data set from `demos export` knows."
    flags.DEFINE_enum("played_by", None, ["scripted", "person", "agent"], who, flag_values=values)
    flags.DEFINE_string("name", "", "The player's name: for a person, a pseudonym.", flag_values=values)
    flags.DEFINE_string("consent", None, "For a person, a text file of what they agreed to.", flag_values=values)
    flags.DEFINE_string("mask", None, "Of a robomimic file, only the episodes in this mask.", flag_values=values)
    flags.DEFINE_boolean("pictures", False, "Of a robot's files, also the cameras' pictures.", flag_values=values)


def import_(
    dataset: str, out: str, played_by: str | None, name: str, consent: str | None, mask: str | None, pictures: bool
) -> None:
    """Makes a set from a LeRobot folder, a robomimic or ManiSkill file, or a local Minari data set's id or folder."""
    from hrl_lang.demos import sources
    from hrl_lang.demos.importing import player_of
    from hrl_lang.web.settings import read_text

    if played_by is None and (name or consent):
        raise InputError("--name and --consent describe the player; add --played_by.")
    agreed = read_text(path_of(consent)) if consent else ""
    player = player_of(played_by, name, agreed) if played_by else None
    if sources.reader_for(path_of(dataset), pictures, mask):
        sources.import_(sources.Source.at(path_of(dataset), pictures, mask), path_of(out), player)
    else:
        from hrl_lang.demos import minari as bridge

        bridge.import_(path_of(dataset), path_of(out), player)
    print(f"Wrote {out}")


COMMANDS = {
    "demos list": Command(_define_list, list_set, arguments=("DIR",)),
    "demos replay": Command(_define_replay, replay, required=("out",), arguments=("DIR",)),
    "demos validate": Command(lambda _: None, validate, arguments=("DIR",)),
    "demos remove": Command(_define_remove, remove, required=("person",), arguments=("DIR",)),
    "demos mix": Command(_define_mix, mix, required=("out",), arguments=("DIR", "DIR...")),
    "demos export": Command(_define_export, export, required=("minari",), arguments=("DIR",)),
    "demos import": Command(_define_import, import_, required=("out",), arguments=("DATASET",)),
    "demos split": Command(_define_split, split, required=("out",), arguments=("DIR",)),
}
