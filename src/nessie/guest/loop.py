"""Just enough of an event loop. Importing asyncio would double a guest's start, and a fork storm leaves no threads."""

import os
import select
import time
from collections import deque
from collections.abc import Coroutine, Generator
from types import coroutine
from typing import Any

Task = Coroutine[Any, Any, None]

_ready: deque[Task] = deque()
_sleeping: dict[Task, float] = {}
_polling: dict[Task, tuple[int, int]] = {}


@coroutine
def _park(place: dict[Task, Any], reason: object) -> Generator[tuple[dict[Task, Any], object], None, None]:
    yield place, reason


class Event:
    def __init__(self) -> None:
        self._set = False
        self._waiting: dict[Task, None] = {}

    def set(self) -> None:
        self._set = True
        _ready.extend(self._waiting)
        self._waiting.clear()

    def clear(self) -> None:
        self._set = False

    async def wait(self) -> None:
        if not self._set:
            await _park(self._waiting, None)


async def sleep(seconds: float) -> None:
    await _park(_sleeping, time.monotonic() + seconds)


async def readable(fd: int) -> None:
    await _park(_polling, (fd, select.POLLIN))


async def read(fd: int, most: int) -> bytes:
    """Always gives the other tasks a turn, so that an endless source starves nobody."""
    while True:
        await readable(fd)
        try:
            return os.read(fd, most)
        except BlockingIOError:
            continue


async def write(fd: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(fd, rest) :]
        except BlockingIOError:
            await _park(_polling, (fd, select.POLLOUT))


def start(*tasks: Task) -> None:
    _ready.extend(tasks)


def cancel(task: Task) -> None:
    _sleeping.pop(task, None)
    _polling.pop(task, None)
    task.close()


def run(main: Task) -> None:
    """Until `main` returns. An exception in any task ends the loop."""
    start(main)
    while True:
        while _ready:
            task = _ready.popleft()
            if task.cr_frame is None:  # type: ignore[attr-defined]
                continue
            try:
                place, reason = task.send(None)
                place[task] = reason
            except StopIteration:
                if task is main:
                    return
        _wait()


def _wait() -> None:
    wanted: dict[int, int] = {}
    for fd, mask in _polling.values():
        wanted[fd] = wanted.get(fd, 0) | mask
    poll = select.poll()
    for fd, mask in wanted.items():
        poll.register(fd, mask)
    patience = max(0, min(_sleeping.values()) - time.monotonic()) * 1000 if _sleeping else None
    happened = dict(poll.poll(patience))
    now = time.monotonic()
    for task, (fd, mask) in list(_polling.items()):
        if happened.get(fd, 0) & (mask | select.POLLHUP | select.POLLERR):
            del _polling[task]
            _ready.append(task)
    for task, deadline in list(_sleeping.items()):
        if deadline <= now:
            del _sleeping[task]
            _ready.append(task)
