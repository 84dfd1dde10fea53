"""The error that a user can fix, and the checks that raise it. One class, so one `except` serves both packages."""

from align import InputError
from align.plumbing.atomic import NO_ROOM
from align.plumbing.checks import check_choice, check_count, check_number, check_path, check_type

__all__ = ["NO_ROOM", "InputError", "check_choice", "check_count", "check_number", "check_path", "check_type"]
