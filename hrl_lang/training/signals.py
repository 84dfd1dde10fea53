"""Holds Ctrl-C and SIGTERM back until there is a state to save."""

import contextlib
import os
import signal
import threading
from types import FrameType
from typing import Any, Self


class Held:
    """A context that keeps the first signal in `pending` until `release` or exit. A second signal acts at once."""

    def __init__(self) -> None:
        self.pending = 0
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                # None is a handler from outside Python, which could not be put back.
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    self._handlers[number] = signal.signal(number, self._hold)
        return self

    def __exit__(self, *_: object) -> None:
        self._restore()
        number, self.pending = self.pending, 0
        if number:
            signal.raise_signal(number)

    def release(self, number: int) -> None:
        """Lets a signal act as it would have. If the program's own handler returns, holding goes on."""
        self.pending = number
        self.__exit__()
        self.__enter__()

    def _hold(self, number: int, frame: FrameType | None) -> None:
        self._restore()
        self.pending = number
        with contextlib.suppress(OSError):  # Python's own streams cannot be re-entered from a handler.
            os.write(2, b"\nSaving before stopping. Interrupt again to stop at once.\n")

    def _restore(self) -> None:
        while self._handlers:
            signal.signal(*self._handlers.popitem())
