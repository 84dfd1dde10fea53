"""How every speed benchmark measures."""

import statistics
import time
from collections.abc import Callable, Iterator, Mapping

Results = Iterator[tuple[str, float]]
_TURNS, _SECONDS_A_TURN = 7, 0.75


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def race(contenders: Mapping[str, Callable[[], object]], tiny: bool) -> dict[str, float]:
    """The median calls a second of each, after one call to warm up. They take turns, so that noise hits all alike."""

    def rate(work: Callable[[], object]) -> float:
        calls, spent = 1, seconds(work)
        while spent < _SECONDS_A_TURN and not tiny:
            calls, spent = calls + 1, spent + seconds(work)
        return calls / spent

    for work in contenders.values():
        work()
    turns = [{name: rate(work) for name, work in contenders.items()} for _ in range(1 if tiny else _TURNS)]
    return {name: statistics.median(turn[name] for turn in turns) for name in contenders}
