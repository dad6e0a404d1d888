"""Reading files, beside SFTP."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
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


async def _whole_file(sftp: "SFTPClient", path: str) -> str:
    async with sftp.open(path) as file:
        return str(await file.read())


async def _one_request(sftp: "SFTPClient", path: str) -> str:
    """Saves a round trip, but SFTP does not promise that a short answer is the end of the file."""
    async with sftp.open(path, block_size=0) as file:
        return str(await file.read(READ_BYTES))


async def _against_sftp(
    bench: Bench, work: str, sftp: "SFTPClient", files: Mapping[str, str], ours: Contender, factor: float
) -> Result:
    def peer(fetch: Callable[["SFTPClient", str], Awaitable[str]]) -> Contender:
        return Contender("SFTP", lambda: asyncio.gather(*(fetch(sftp, path) for path in files)), ours.check)

    our_time, whole, capped = await compare(
        ours, peer(_whole_file), peer(_one_request), rounds=bench.scaled(10), burst=5
    )
    note = (
        f"SFTP takes {capped} with one {READ_BYTES // 1024} KiB request and no check for the file's end "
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
