"""The agent's side of a session: setting the guest up, then answering the daemon's exchanges."""

import errno
import os
import socket
from collections.abc import Iterator

from nessie.guest import changes, environment, kernel, machine, privilege, root, strays, trees, updates
from nessie.guest.caps import Caps, DiskCap
from nessie.guest.channel import Stream, message
from nessie.guest.command import Launcher, NotStartedError, Printed
from nessie.guest.layers import Layers
from nessie.guest.messages import INLINE_BYTES, Change, Command, Ending, Setup
from nessie.guest.proxy import Proxy

MESSAGE_BYTES = 64 * 1024 * 1024


class Session:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._in_machine = bool(setup["mounts"])
        if self._in_machine:
            machine.wake(setup)
        self._layers = Layers(setup["dependency_folders"])
        self._disk = DiskCap(setup, self._layers.store)
        self._marks: changes.Marks | None = None

    async def confine(self) -> Proxy:
        """All that needs privilege, and then giving it up."""
        try:
            self._layers.prepare()
            crowded = await self._disk.is_crowded()
        except OSError:
            crowded = True
        if crowded:
            self._layers.empty()
            self._layers.prepare()
            self._disk = DiskCap(self._setup, self._layers.store)
        socket.sethostname("guest")
        proxy = Proxy(self._setup["host_ports"])
        root.enter(self._setup, environment.files(self._setup))
        privilege.drop(self._setup)
        self._launcher = Launcher(
            environment.variables(self._setup, proxy.port),
            self._layers.descriptors,
            Caps(self._setup),
            self._disk,
            pause=0.5 if self._in_machine else 0.05,
        )
        return proxy

    async def answer(self, stream: Stream) -> None:
        try:
            if await stream.read_message(MESSAGE_BYTES) == "file":
                await self._send_file(stream, await stream.read_message(MESSAGE_BYTES))
            else:
                await self._command(stream)
        except ConnectionError:
            pass  # the daemon has read enough
        stream.close()

    async def _command(self, stream: Stream) -> None:
        ending = Ending(
            problem="", exit_code=0, timed_out=False, printed=(0, 0), installed=False, home_changed=False
        )
        self._disk.begin()
        try:
            before = await self._catch_up(stream)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            await stream.write(message(ending | {"problem": "disk"}))
            return
        command: Command = await stream.read_message(MESSAGE_BYTES)
        if self._in_machine:
            machine.set_clock(command["time"])
        began_ns = changes.outwait(before)
        home = os.stat(self._layers.home).st_ctime_ns
        printed = [Printed(command["output_bytes"]) for _ in range(2)]
        try:
            await self._launcher.run(command, printed)
            ending["problem"] = self._launcher.limit or ""
        except NotStartedError as refusal:
            ending["problem"] = refusal.args[0]
        after = self._marks = before if ending["problem"] else changes.survey(self._layers, before)
        if self._in_machine:  # it will be stopped without warning
            kernel.call("syncfs", self._layers.descriptors[1])
        ending["exit_code"], ending["timed_out"] = self._launcher.exit_code, self._launcher.timed_out
        ending["printed"] = printed[0].size, printed[1].size
        ending["installed"] = changes.dependencies(before) != changes.dependencies(after)
        ending["home_changed"] = os.stat(self._layers.home).st_ctime_ns != home
        opening = message(ending) + b"".join(each.head + each.tail for each in printed)
        await self._send_changes(stream, bytearray(opening), self._changes(before, after, began_ns))

    async def _catch_up(self, stream: Stream) -> changes.Marks:
        marks = self._marks
        while change := await stream.read_message(MESSAGE_BYTES):
            await updates.apply(change, stream, self._layers)
            marks = None
        if marks is None:
            self._layers.unpark()
            updates.drop_git_pointer()
            marks = changes.survey(self._layers)
        return marks

    def _changes(self, before: changes.Marks, after: changes.Marks, began_ns: int) -> Iterator[Change]:
        layers, removed = self._layers, []
        for path, stands in changes.compare(before, after, lambda path: trees.is_folder(layers.lower + path)):
            yield changes.describe(layers, path, after[path] if stands else None)
            if not stands:
                removed.append(path)
        for path, destination in strays.moved(layers, removed, before, after, began_ns).items():
            yield changes.describe(layers, path, None) | {"target": destination[1:]}
        for path in strays.written(layers, after, began_ns):
            yield changes.describe(layers, path, None) | {"kind": "file"}

    async def _send_changes(self, stream: Stream, batch: bytearray, found: Iterator[Change]) -> None:
        for change in found:
            batch += message(change)
            if 0 < change["size"] <= INLINE_BYTES:
                batch += b"".join(trees.content(f"{self._layers.upper}/{change['path']}"))
            if len(batch) > INLINE_BYTES:
                await stream.write(bytes(batch))
                batch.clear()
        await stream.write(bytes(batch) + message(None))

    async def _send_file(self, stream: Stream, path: str) -> None:
        for data in trees.content(f"{self._layers.upper}/{path}"):
            await stream.write(data)
