"""One run's guest, from its start to its end.

A command's changes enter the draft only when it has come to its end, so stopping a guest loses nothing of the draft.
"""

import asyncio
import secrets
import socket
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TypeVar

from nessie.executor.gateway.origins import Origins
from nessie.executor.sandbox import exchange, output, problems, runtime
from nessie.executor.sandbox.backend import Guest, Plan
from nessie.executor.sandbox.disks import Disk, Disks
from nessie.executor.sandbox.egress import Egress
from nessie.executor.sandbox.exposure import Exposure
from nessie.executor.sandbox.settings import Sandbox
from nessie.executor.sandbox.wire import Wire
from nessie.executor.workspace import Mirror, Workspace
from nessie.guest.channel import GREETING, BreachError, Stream, message
from nessie.guest.messages import DISK, Command, Setup
from nessie.protocol import limits
from nessie.protocol.arguments import CommandArguments
from nessie.protocol.errors import Code, NessieError
from nessie.protocol.frames import Provenance
from nessie.protocol.model import MIB
from nessie.protocol.results import CommandResult

T = TypeVar("T")

PATIENCE_SECONDS = 120
"""For a guest's own work, which under emulation and in a large tree is slow."""
_BACKENDS = {"namespace": "namespace", "emulated": "qemu", "vm": "qemu"}


async def greet(channel: socket.socket) -> None:
    """Returns once the agent answers, and leaves no state in it."""
    loop, heard = asyncio.get_running_loop(), b""
    channel.setblocking(False)
    with suppress(OSError):
        await loop.sock_sendall(channel, GREETING)
        while len(heard) < len(GREETING) and (
            more := await loop.sock_recv(channel, len(GREETING) - len(heard))
        ):
            heard += more
    if heard != GREETING:
        raise problems.not_started("its agent does not answer")


@dataclass(frozen=True)
class Surroundings:
    """What all sessions of a daemon share."""

    workspace: Workspace
    disks: Disks
    scratch: Path
    server: str
    confirmed: Callable[[], Awaitable[None]]


class Session:
    """`run` is for one caller at a time, and `close` comes when none runs or one is `taking`."""

    def __init__(
        self,
        around: Surroundings,
        provenance: Provenance,
        settings: Sandbox,
        origins: Origins,
        broken: Callable[[NessieError], object],
    ) -> None:
        self.settings = settings
        self.origins = origins
        self.sound = True
        """False once the guest's workspace may differ from the run's view in a way that nobody knows."""
        self.taking = False
        """While true, only the end of `run` tells whether the draft changed."""
        self._around = around
        self._provenance = provenance
        self._broken = broken
        self._egress = Egress(origins, around.server, around.confirmed)
        self._wire = Wire(self._egress.accept, self._break)
        # The mirror's calls stay in order, also when nobody waits for one any more.
        self._thread = ThreadPoolExecutor(1, "session")
        self._scratch = around.scratch / secrets.token_hex(8)
        self._mirror: Mirror | None = None
        self._disk: Disk | None = None
        self._guest: Guest | None = None
        self._setting_up: Stream | None = None

    def _break(self, why: str) -> None:
        self._broken(problems.not_started(f"it {why}") if self._setting_up else problems.failed(why))

    async def _in_thread(self, job: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, job)

    async def run(self, arguments: CommandArguments, cwd: list[str], command: str) -> CommandResult:
        self.sound = False
        try:
            disk = self._disk = self._disk or await self._around.disks.take(
                self._provenance, self.settings.backend, Exposure.of(self._around.workspace)
            )
            async with disk.turn:
                disk.changing = True
                if not self._guest:
                    await self._start(disk)
                assert self._mirror
                with closing(await self._catch_up(self._mirror)) as stream:
                    result = await self._command(stream, arguments, cwd)
                    await self._take(stream, self._mirror, command, result)
                self.sound = True
                return result
        except BreachError as breach:
            raise problems.failed(f"broke its protocol: {breach}") from None
        except TimeoutError:
            raise problems.failed("stopped answering") from None
        except ConnectionError:
            raise problems.failed("died") from None
        except OSError as error:
            raise NessieError(
                Code.HOST_ERROR, f"The computer cannot run a guest: {error.strerror}."
            ) from None
        finally:
            self.taking = False
            if self._disk and self.sound:
                self._disk.changing, self._disk.used = False, time.monotonic()

    async def _start(self, disk: Disk) -> None:
        def prepare() -> Plan:
            verified = runtime.load()
            self._mirror = self._around.workspace.mirror(
                self._provenance.run, self.settings.dependency_folders
            )
            # The mirror keeps to the rules that it began under, so they must be those on the disk's record.
            if Exposure.of(self._around.workspace) != disk.exposure:
                raise problems.interrupted()
            return Plan(verified, self.settings, self._scratch, self._mirror.snapshot, disk.data)

        self._scratch.mkdir(mode=0o700)
        backend = import_module(f"{__package__}.{_BACKENDS[self.settings.backend]}")
        guest = self._guest = await backend.start(await self._in_thread(prepare))
        await self._wire.connect(guest.channel)
        self._setting_up = self._wire.channel.open()
        async with asyncio.timeout(PATIENCE_SECONDS):
            await self._setting_up.write(message(self._setup(guest)))

    async def _await_set_up(self) -> None:
        if self._setting_up:
            with closing(self._setting_up) as stream:
                async with asyncio.timeout(PATIENCE_SECONDS):
                    if (refusal := await stream.read_message(4096)) is not None:
                        if self._disk and f"ext4 at {DISK}" in str(refusal):  # the next guest gets a new one
                            for image in self._disk.data.glob("*.ext4"):
                                image.unlink()
                        raise problems.not_started(str(refusal))
            self._setting_up = None

    def _setup(self, guest: Guest) -> Setup:
        return Setup(
            mounts=list(guest.mounts),
            time=time.time(),
            seed=secrets.token_hex(64),
            workspace_exec=self.settings.workspace_exec,
            memory_bytes=self.settings.memory_mib * MIB,
            disk_bytes=self.settings.disk_mib * MIB,
            processes=self.settings.processes,
            cpus=self.settings.cpus,
            dependency_folders=self.settings.dependency_folders,
            authority=self._egress.authority,
            host_ports=self._egress.host_ports,
        )

    async def _catch_up(self, mirror: Mirror) -> Stream:
        with closing(exchange.Opening(mirror, self._thread)) as opening:
            await self._await_set_up()
            stream = self._wire.channel.open()
            with suppress(ConnectionError):  # a guest whose disk is full says so at once
                while piece := await opening.next():
                    async with asyncio.timeout(PATIENCE_SECONDS):
                        await stream.write(piece)
        return stream

    async def _command(self, stream: Stream, arguments: CommandArguments, cwd: list[str]) -> CommandResult:
        argv = [arguments.program, *arguments.args]
        with self._egress:
            async with asyncio.timeout(arguments.timeout_s + PATIENCE_SECONDS):
                order = Command(
                    argv=argv,
                    cwd=cwd,
                    timeout=arguments.timeout_s,
                    time=time.time(),
                    output_bytes=limits.OUTPUT_BYTES,
                )
                with suppress(ConnectionError):
                    await stream.write(message(order))
                ending, (stdout, stderr) = await exchange.read_ending(stream)
        if ending["problem"]:
            self.sound = problems.is_harmless(ending["problem"])
            raise problems.named(ending["problem"], arguments, self.settings)
        if self._disk and (ending["installed"] or ending["home_changed"] or self._egress.used):
            self._disk.note_change(surely_installed=ending["installed"])
        out, err, truncated = output.fit(stdout, stderr, limits.OUTPUT_BYTES)
        result = CommandResult(
            exit_code=ending["exit_code"],
            stdout=out,
            stderr=err,
            truncated=truncated,
            timed_out=ending["timed_out"],
        )
        if hint := problems.hint(ending["exit_code"], self.settings):
            result["hint"] = hint
        if self._egress.refusals:
            result["refused_origins"] = self._egress.refusals
        return result

    async def _take(self, stream: Stream, mirror: Mirror, command: str, result: CommandResult) -> None:
        with closing(exchange.Changes(self._wire.channel, stream)) as changes:
            async with asyncio.timeout(PATIENCE_SECONDS):
                await changes.read_batch()
            if changes.count:
                self.taking = True
                taken = await self._in_thread(lambda: mirror.take(changes, command))
                if taken.changes:
                    result["changes"] = taken.changes
                if taken.left_out:
                    result["left_out"] = taken.left_out

    def cut_off(self) -> None:
        """No byte passes from or to the guest after this."""
        self._egress.close()
        self._wire.close()

    async def close(self) -> None:
        self.cut_off()
        if self._guest:
            await self._guest.stop()
        disk, self._disk = self._disk, None
        if disk:
            self._around.disks.release(disk)
        self._around.disks.discard(self._scratch)
        self._thread.submit(self._close_mirror)
        self._thread.shutdown(wait=False)

    def _close_mirror(self) -> None:
        if self._mirror:
            self._mirror.close()
