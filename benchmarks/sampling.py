"""Timing contenders in turns."""

import inspect
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any, TypeVar

from benchmarks.results import Timing, expect

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Contender:
    name: str
    work: Callable[[], Any]
    """The only part that is timed. It may return an awaitable."""
    check: Callable[[Any], object]
    """Given every answer of `work`. Raises for a wrong one."""
    prepare: Callable[[], object] = lambda: None


def equals(wanted: object) -> Callable[[object], None]:
    return lambda found: expect(found, wanted)


def turns(contenders: Sequence[T], rounds: int) -> Iterator[T]:
    """Each contender once a round, in alternating order, so that drift and going first favour nobody."""
    for number in range(rounds):
        yield from reversed(contenders) if number % 2 else contenders


async def _sample(contender: Contender) -> float:
    contender.prepare()
    began = time.perf_counter()
    answer = contender.work()
    if inspect.isawaitable(answer):
        answer = await answer
    seconds = time.perf_counter() - began
    contender.check(answer)
    return seconds


async def compare(*contenders: Contender, rounds: int, burst: int = 1, warm_up: bool = True) -> list[Timing]:
    """Each contender's median, by default after one round of warming up.

    A turn is `burst` samples. Short work needs several: what one contender still does after its answer
    slows the next one's first sample.
    """
    samples: dict[Contender, list[float]] = {contender: [] for contender in contenders}
    for contender in turns(contenders, rounds + warm_up):
        samples[contender] += [await _sample(contender) for _ in range(burst)]
    return [Timing(contender.name, median(taken[-rounds * burst :])) for contender, taken in samples.items()]
