"""What the daemon costs while it waits, after it has worked."""

import asyncio
from typing import NamedTuple

from benchmarks import paging, texts
from benchmarks.bench import Bench
from benchmarks.cache import PSUTIL, python_package
from benchmarks.results import Result, expect, under
from nessie.testing import Stack, local_stack

_SETTLE_SECONDS = 2


class _Usage(NamedTuple):
    resident_bytes: int
    cpu_seconds: float


def _usage(pid: int) -> _Usage:
    """Of a process and all that it has started."""
    import psutil

    root = psutil.Process(pid)
    family = [root, *root.children(recursive=True)]
    # The first four times are a process's own and those of its children that have ended.
    return _Usage(
        sum(each.memory_info().rss for each in family), sum(sum(each.cpu_times()[:4]) for each in family)
    )


def _work(stack: Stack) -> None:
    run = stack.agent.start_run()
    files = {
        f"idle/{path}": content for path, content in texts.small_files(100, label="idle marker ").items()
    }
    for path, content in files.items():
        run.write(path, content)
        expect(run.read(path)["content"], content)
    expect(paging.files_named(run, "idle/**/*.txt"), set(files))
    expect(paging.matching_lines(run, pattern="idle marker"), {(path, 1) for path in files})
    stack.person.undo(stack.person.promote(stack.person.review(run.id)))


async def idle(bench: Bench) -> list[Result]:
    python_package("psutil", PSUTIL)
    seconds = bench.scaled(60)
    with local_stack(bench.medium) as stack:
        _work(stack)
        await asyncio.sleep(_SETTLE_SECONDS)
        before = _usage(stack.executor.process.pid)
        await asyncio.sleep(seconds)
        after = _usage(stack.executor.process.pid)
        expect(stack.executor.running, True)
    percent = 100 * (after.cpu_seconds - before.cpu_seconds) / seconds
    return [
        under("Idle daemon, resident memory", after.resident_bytes / 2**20, 60, "MiB"),
        under("Idle daemon, share of a core", percent, 0.5, "%", f"over {seconds} s"),
    ]


ROWS = {"idle": idle}
