"""`true` in a warm guest and in a new one, beside other ways to run a command."""

import shutil
from functools import partial
from pathlib import Path

from benchmarks import guests, texts
from benchmarks.bench import Bench
from benchmarks.peers import cold_boot, openssh, sandbox_runtime
from benchmarks.results import Result, expect, faster
from benchmarks.sampling import Contender, compare, equals
from benchmarks.slow_link import distant_daemon
from nessie.client.runs import Run
from nessie.testing import Stack, local_stack


def _small(bench: Bench) -> Path:
    return texts.save(bench.new_folder(), texts.small_files(20))


def _srt(bench: Bench, folder: Path) -> Contender:
    return sandbox_runtime.true(bench, shutil.copytree(folder, bench.new_folder() / "copy", symlinks=True))


def _true(run: Run) -> int:
    return int(run.call("command.run", program="true")["exit_code"])


def _warm(stack: Stack) -> Contender:
    return Contender("SDK", partial(_true, stack.agent.start_run()), equals(0))


def _first(stack: Stack) -> Contender:
    """The warm-up round shows the daemon the folder. No guest is alive when a sample begins."""
    runs: list[Run] = []

    def check_and_stop(exit_code: int) -> None:
        expect(exit_code, 0)
        runs.pop().call("sandbox.stop")

    return Contender(
        "SDK", lambda: _true(runs[-1]), check_and_stop, prepare=lambda: runs.append(stack.agent.start_run())
    )


async def warm(bench: Bench, *, medium: bool) -> list[Result]:
    guests.require("namespace")
    folder, size, factor = (bench.medium, "medium", 8) if medium else (_small(bench), "small folder", 30)
    peer = _srt(bench, folder)
    with local_stack(folder, "namespace") as stack:
        timings = await compare(_warm(stack), peer, rounds=bench.scaled(3), burst=5)
    return [faster(f"`true` in a warm guest, {size}, `namespace`", *timings, factor)]


async def warm_and_distant(bench: Bench) -> list[Result]:
    guests.require("namespace")
    async with openssh.connection(bench, distant=True) as ssh:
        with local_stack(_small(bench), "namespace") as stack, distant_daemon(stack):
            peer = Contender("ssh", lambda: ssh.run("true"), lambda done: expect(done.exit_status, 0))
            timings = await compare(_warm(stack), peer, rounds=bench.scaled(6), burst=5)
    note = "sshd starts the account's shell, with an empty home folder and no sandbox"
    return [faster("`true` in a warm guest, small folder, 20 ms link", *timings, 1.5, note)]


async def first(bench: Bench) -> list[Result]:
    guests.require("namespace")
    peer = _srt(bench, bench.medium)
    with local_stack(bench.medium, "namespace") as stack:
        timings = await compare(_first(stack), peer, rounds=bench.scaled(15))
    return [faster("First command of a new run, medium, seen before, `namespace`", *timings, 2)]


async def first_emulated(bench: Bench) -> list[Result]:
    guests.require("emulated")
    peer = cold_boot.until_the_agent_answers(bench)
    with local_stack(_small(bench), "emulated") as stack:
        timings = await compare(_first(stack), peer, rounds=bench.scaled(3))
    note = "the cold boot ends when the guest agent answers, with no workspace mounted and no command run"
    return [faster("First command of a new run, small folder, `emulated`", *timings, 4, note)]


ROWS = {
    "command": partial(warm, medium=False),
    "command-medium": partial(warm, medium=True),
    "command-link": warm_and_distant,
    "first-command": first,
    "first-command-emulated": first_emulated,
}
