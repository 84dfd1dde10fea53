"""All that a speaker is told, and the same as a chat."""

import dataclasses
from collections.abc import Callable

from hrl_lang.errors import InputError

INSTRUCTIONS = """\
You guide a robot to an apple. It starts on an upper level, among coloured keys. Below a ledge lie two bays, left and \
right. Each has a coloured sensor and a gate, and there may be an apple behind the gate. A key opens a gate when it \
lies on a sensor of its own colour. The sensors show only from near the ledge. The robot holds one key at a time and \
cannot climb back up, so it must choose its key and its bay before it jumps.

Each turn you are told what the robot sees. Reply with one short command and nothing else. The robot follows it for \
under a second, so repeat a command until it is done. It understands commands like these:
go to the ledge
look around
pick up the red key
drop it
jump down on the left
jump down on the right
put it on the sensor
eat the apple"""

_QUESTION = "Your command?"  # Without it a small model comments on the view.
_SILENCE = "..."  # Some servers refuse an empty message.


@dataclasses.dataclass(frozen=True)
class History:
    """An episode so far. `sentences[i]` was followed after `views[i]`, and the last view awaits its sentence."""

    views: tuple[str, ...]
    sentences: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if len(self.views) != len(self.sentences) + 1:
            raise InputError(
                f"A history has one more view than sentences, not {len(self.views)} and {len(self.sentences)}."
            )

    def messages(self) -> list[dict[str, str]]:
        """A chat, in which the user gives the views and the assistant the sentences."""
        first, *later = (f"{view}\n{_QUESTION}" for view in self.views)
        # The instructions open the first message, because some chat templates refuse a system role.
        messages = [{"role": "user", "content": f"{INSTRUCTIONS}\n\n{first}"}]
        for sentence, view in zip(self.sentences, later, strict=True):
            messages += [{"role": "assistant", "content": sentence or _SILENCE}, {"role": "user", "content": view}]
        return messages


Speaker = Callable[[History], str]
