"""The input of a speaker, and its conversion to chat messages."""

import dataclasses
from collections.abc import Callable, Sequence

from hrl_lang.envs import registry
from hrl_lang.envs.protocol import Environment
from hrl_lang.errors import InputError

_QUESTION = "Your command?"  # Without it a small model comments on the view.
_SILENCE = "..."  # Some servers refuse an empty message.


def instructions_for(env: Environment, examples: Sequence[str] = ()) -> str:
    """Returns the environment's instructions, or else its rules and `examples` of what the low level can follow."""
    if env.briefing.instructions:
        return env.briefing.instructions
    task = "You guide an agent. Each turn you are told what it sees. Reply with one short command and nothing else."
    examples = examples or env.subgoal_sentences
    known = ["It understands commands like these:", *examples] if examples else []
    return "\n".join(filter(None, [env.briefing.rules, task, *known]))


@dataclasses.dataclass(frozen=True)
class History:
    """An episode so far. `sentences[i]` was followed after `views[i]`, and the last view awaits its sentence.

    A view is what the environment's `describe` gives. Its wording may change between releases.

    `messages` gives it as a chat, which opens with the world's rules.
    """

    views: tuple[str, ...]
    sentences: tuple[str, ...] = ()
    instructions: str = dataclasses.field(default_factory=lambda: instructions_for(registry.make(registry.TASKS)))

    def __post_init__(self) -> None:
        if len(self.views) != len(self.sentences) + 1:
            raise InputError(
                f"A history has one more view than sentences, not {len(self.views)} and {len(self.sentences)}."
            )

    def messages(self) -> list[dict[str, str]]:
        """A chat, in which the user gives the views and the assistant the sentences."""
        first, *later = (f"{view}\n{_QUESTION}" for view in self.views)
        # The instructions open the first message, because some chat templates refuse a system role.
        messages = [{"role": "user", "content": f"{self.instructions}\n\n{first}"}]
        for sentence, view in zip(self.sentences, later, strict=True):
            messages += [{"role": "assistant", "content": sentence or _SILENCE}, {"role": "user", "content": view}]
        return messages


Speaker = Callable[[History], str]
