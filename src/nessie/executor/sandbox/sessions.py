"""The runs' guests: one for each run, warm between its commands, and never another run's."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from nessie.executor.gateway.origins import Origins
from nessie.executor.sandbox import problems
from nessie.executor.sandbox.disks import Disks
from nessie.executor.sandbox.session import Session, Surroundings
from nessie.executor.sandbox.settings import Sandbox
from nessie.executor.workspace import Workspace, names
from nessie.guest import trees
from nessie.protocol.arguments import CommandArguments
from nessie.protocol.errors import Code, NessieError
from nessie.protocol.frames import Provenance
from nessie.protocol.results import CommandResult

log = logging.getLogger(__name__)


@dataclass(eq=False)
class _Place:
    """One of the policy's `sessions`."""

    run: str
    session: Session
    command: str | None = None
    work: asyncio.Task[CommandResult] | None = None
    idle: asyncio.TimerHandle | None = None
    verdict: NessieError | None = None
    """Why the guest was stopped."""
    closing: asyncio.Task[None] | None = None


class Sessions:
    def __init__(
        self,
        folder: Path,
        workspace: Workspace,
        server: str,
        confirmed: Callable[[], Awaitable[None]],
        changed: Callable[[], None],
    ) -> None:
        scratch = folder / "scratch"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(OSError):
            trees.remove(str(scratch))
        scratch.mkdir(mode=0o700, exist_ok=True)
        self._around = Surroundings(workspace, Disks(folder, scratch), scratch, server, confirmed)
        self._changed = changed
        self._places: dict[str, _Place] = {}
        """The one that has waited longest for a command comes first."""
        self._closing: set[asyncio.Task[None]] = set()

    @property
    def live(self) -> Collection[str]:
        return self._places.keys()

    async def run(
        self,
        provenance: Provenance,
        arguments: CommandArguments,
        settings: Sandbox,
        origins: Origins,
        *,
        command: str,
    ) -> CommandResult:
        """One at a time for a run."""
        cwd = names.parse(arguments.cwd)
        place = self._place_for(provenance, settings, origins)
        if place.idle:
            place.idle.cancel()
        place.command = command
        work = place.work = asyncio.create_task(self._perform(place, arguments, cwd, command))
        try:
            await asyncio.wait([work])
            if place.verdict and (work.cancelled() or work.exception()):
                raise place.verdict
            return work.result()
        except NessieError as error:
            if error.code in (Code.GUEST_FAILED, Code.GUEST_LIMIT):
                log.warning("%s", error.message)
            raise
        finally:
            await self._after_command(place, work)

    def _place_for(self, provenance: Provenance, settings: Sandbox, origins: Origins) -> _Place:
        place = self._places.get(provenance.run)
        if place and (place.session.settings, place.session.origins) == (settings, origins):
            return place
        if place:
            self._end(place, problems.interrupted())
        while len(self._places) >= settings.sessions:
            if not (idle := next((each for each in self._places.values() if not each.work), None)):
                raise problems.all_busy(settings)
            self._end(idle, problems.interrupted())
        session = Session(self._around, provenance, settings, origins, lambda error: self._end(new, error))
        new: _Place = _Place(provenance.run, session)
        self._places[new.run] = new
        self._changed()
        return new

    async def _perform(
        self, place: _Place, arguments: CommandArguments, cwd: list[str], command: str
    ) -> CommandResult:
        if not place.idle and self._closing:
            # A guest that is on its way out still counts, and may hold the disk that a new one should get.
            await asyncio.wait(self._closing)
        return await place.session.run(arguments, cwd, command)

    async def _after_command(self, place: _Place, work: asyncio.Task[CommandResult]) -> None:
        if place.closing or not (work.done() and place.session.sound):
            await asyncio.shield(self._end(place, problems.interrupted()))
            return
        place.command = place.work = None
        self._places[place.run] = self._places.pop(place.run)
        seconds = place.session.settings.idle_minutes * 60
        place.idle = asyncio.get_running_loop().call_later(seconds, self._end, place, problems.interrupted())

    def _end(self, place: _Place, verdict: NessieError) -> asyncio.Task[None]:
        if not place.closing:
            place.verdict = verdict
            place.session.cut_off()
            if place.idle:
                place.idle.cancel()
            if place.work and not place.session.taking:
                place.work.cancel()
            place.closing = asyncio.create_task(self._close(place))
            self._closing.add(place.closing)
            place.closing.add_done_callback(self._closing.discard)
            del self._places[place.run]
        return place.closing

    async def _close(self, place: _Place) -> None:
        if place.work and not place.session.taking:
            await asyncio.wait([place.work])
        await place.session.close()
        self._changed()

    def cancel(self, command: str) -> None:
        """The guest goes with the command, which is how nothing that it changed stays."""
        for place in list(self._places.values()):
            if place.command == command:
                self._end(place, problems.cancelled())

    async def stop(self, run: str) -> None:
        await self._stop([run])

    async def stop_all(self) -> None:
        await self._stop(list(self._places))

    async def _stop(self, runs: list[str]) -> None:
        for run in runs:
            if run in self._places:
                self._end(self._places[run], problems.interrupted())
        if self._closing:
            await asyncio.wait(self._closing)
