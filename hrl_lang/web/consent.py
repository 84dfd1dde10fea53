"""Turns a filled-in consent form into a player, so that one person has one pseudonym, and one pseudonym one person.

It refuses a new person with a name that the study has, and a returning person with one that it lacks, so that a
misspelling makes no second name. Case and spacing are ignored.
"""

import datetime
import secrets
from pathlib import Path

from hrl_lang import progress
from hrl_lang.demos import roster
from hrl_lang.demos.demonstrations import Player
from hrl_lang.errors import InputError
from hrl_lang.web.messages import RefusedError
from hrl_lang.web.settings import MAX_NAME, Settings, is_name

CANNOT_RECORD = "The server cannot record just now. Tell whoever runs the study, and try again later."
_COLOURS = ("red", "orange", "yellow", "green", "cyan", "blue", "purple", "pink")
_ANIMALS = ("badger", "crane", "gecko", "heron", "lemur", "lynx", "marten", "newt", "otter", "puffin", "tapir", "wren")


def suggest() -> str:
    return f"{secrets.choice(_COLOURS)}-{secrets.choice(_ANIMALS)}-{secrets.randbelow(1000)}"


def sign(settings: Settings, folder: Path, name: str, returning: bool) -> Player:
    """Puts a new person on the roster, or finds one who says that they have played before. It waits for the disk."""
    if settings.pseudonyms and name not in settings.pseudonyms:
        raise RefusedError("That is not one of this study's pseudonyms. Type the one that you were given.")
    if not is_name(name):
        raise RefusedError(f"A pseudonym has 1 to {MAX_NAME} letters, digits, spaces and -_.")
    try:
        known = name in roster.read(folder).names if returning else not roster.enrol(folder, name)
    except (OSError, InputError) as error:
        progress.note(f"Warning: someone could not be let in. {error}")
        raise RefusedError(CANNOT_RECORD) from error
    if returning and not known:
        raise RefusedError("This study has nobody of that pseudonym. Check the spelling, or answer No if you are new.")
    if known and not returning:
        cure = "check the one that you were given" if settings.pseudonyms else "choose another"
        raise RefusedError(f"That pseudonym is taken. If it is yours, answer Yes; if not, {cure}.")
    return Player("person", name, settings.consent, datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"))
