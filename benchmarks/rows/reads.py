"""Reading files, beside SFTP."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING

from benchmarks import texts
from benchmarks.bench import Bench
from benchmarks.peers import openssh
from benchmarks.results import Result, faster
from benchmarks.sampling import Contender, compare, equals
from benchmarks.slow_link import distant_daemon
from nessie.client.runs import Run
from nessie.protocol.limits import READ_BYTES
from nessie.testing import local_stack

if TYPE_CHECKING:
    from asyncssh import SFTPClient


@asynccontextmanager
async def _both(
    bench: Bench, files: Mapping[str, str], distant: bool
) -> AsyncIterator[tuple[Run, "SFTPClient"]]:
    folder = texts.save(bench.new_folder(), files)
    async with openssh.connection(bench, distant=distant) as ssh, ssh.start_sftp_client() as sftp:
        await sftp.chdir(folder)
        with local_stack(folder) as stack, distant_daemon(stack) if distant else nullcontext():
            yield stack.agent.start_run(), sftp


async def _fetch(sftp: "SFTPClient", path: str, most: int) -> str:
    async with sftp.open(path) as file:
        return str(await file.read(most))


async def _against_sftp(
    bench: Bench, work: str, sftp: "SFTPClient", files: Mapping[str, str], ours: Contender, factor: float
) -> Result:
    def peer(most: int) -> Contender:
        return Contender(
            "SFTP", lambda: asyncio.gather(*(_fetch(sftp, path, most) for path in files)), ours.check
        )

    our_time, whole, capped = await compare(
        ours, peer(-1), peer(READ_BYTES), rounds=bench.scaled(10), burst=5
    )
    note = (
        f"SFTP takes {capped} if it asks for {READ_BYTES // 1024} KiB and not for the whole file "
        f"(ours is then {capped.seconds / our_time.seconds:.2f}x as fast)"
    )
    return faster(work, our_time, whole, factor, note)


async def read_one(bench: Bench) -> list[Result]:
    files = {"a.txt": texts.text("a")}
    async with _both(bench, files, distant=True) as (run, sftp):
        ours = Contender("SDK", lambda: [run.read("a.txt")["content"]], equals(list(files.values())))
        return [await _against_sftp(bench, "Read 4 KiB, 20 ms link", sftp, files, ours, 3)]


async def read_many(bench: Bench, *, distant: bool) -> list[Result]:
    files = texts.small_files(100)
    work = f"Read {len(files)} small files, {'20 ms link' if distant else 'loopback'}"
    async with _both(bench, files, distant) as (run, sftp):
        ours = Contender(
            "SDK",
            lambda: [file.get("content") for file in run.read_many(list(files))["files"]],
            equals(list(files.values())),
        )
        return [await _against_sftp(bench, work, sftp, files, ours, 2)]


ROWS = {
    "read-link": read_one,
    "read-many-link": partial(read_many, distant=True),
    "read-many": partial(read_many, distant=False),
}
