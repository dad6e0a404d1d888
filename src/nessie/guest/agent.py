"""The guest agent's entry, and its end of the channel."""

import os
import stat
import time

from nessie.guest import kernel, loop
from nessie.guest.channel import GREETING, GUEST_WINDOW, Channel, Stream, message
from nessie.guest.session import MESSAGE_BYTES, Session


def main(fd: int) -> None:
    """Serve the daemon on `fd` until it hangs up."""
    os.closerange(3, fd)
    os.closerange(fd + 1, os.sysconf("SC_OPEN_MAX"))
    os.set_inheritable(fd, False)
    os.umask(0o022)
    kernel.call("unshare", kernel.NEW_MOUNTS | kernel.NEW_PIDS)
    kernel.mount("", "/", flags=kernel.RECURSIVE | kernel.PRIVATE)
    # The child is process 1 of the work's own namespace, and takes all of the work with it when it ends.
    if child := os.fork():
        os.close(fd)
        os.waitpid(child, 0)
        return
    try:
        loop.run(_Agent(fd).serve(_await_first_frame(fd)))
    except BaseException as error:
        place = error.__traceback__
        while place and place.tb_next:
            place = place.tb_next
        where = f"{place.tb_frame.f_code.co_name}:{place.tb_lineno}" if place else ""
        os.write(2, f"The guest agent failed: {type(error).__name__} in {where}\n".encode())
    finally:
        os._exit(0)


def _await_first_frame(fd: int) -> bytes:
    os.set_blocking(fd, True)
    heard, waits = b"", iter(range(400))  # a machine whose daemon died in its start must end too
    while len(heard) < len(GREETING):
        if data := os.read(fd, len(GREETING) - len(heard)):
            heard += data
        elif stat.S_ISCHR(os.fstat(fd).st_mode) and next(waits, None) is not None:
            time.sleep(0.005)  # a serial port reads as ended while no daemon is connected to it
        else:
            break
        if heard == GREETING:
            os.write(fd, heard)
            heard = b""
    os.set_blocking(fd, False)
    return heard


class _Agent:
    def __init__(self, fd: int) -> None:
        self._fd = fd
        self._outbox: list[bytes] = []
        self._to_send = loop.Event()
        self._channel = Channel(self._send, self._accept, loop.Event, in_guest=True)
        self._session: Session | None = None

    async def serve(self, first: bytes) -> None:
        loop.start(self._flush())
        self._channel.receive(first)
        while data := await loop.read(self._fd, GUEST_WINDOW // 4):
            self._channel.receive(data)

    def _send(self, frame: bytes) -> None:
        self._outbox.append(frame)
        self._to_send.set()

    async def _flush(self) -> None:
        while True:
            await self._to_send.wait()
            self._to_send.clear()
            frames, self._outbox = self._outbox, []
            await loop.write(self._fd, b"".join(frames))

    def _accept(self, stream: Stream) -> None:
        loop.start(self._session.answer(stream) if self._session else self._set_up(stream))

    async def _set_up(self, stream: Stream) -> None:
        setup = await stream.read_message(MESSAGE_BYTES)
        try:
            session = Session(setup)
            proxy = await session.confine()
        except OSError as error:
            await stream.write(message(error.strerror or "unknown"))
        else:
            self._session = session
            proxy.serve(self._channel)
            await stream.write(message(None))
        stream.close()
