"""The daemon's guests, and their dependence on the server's word that access still stands.

- No guest outlives the access revision or the policy that it began under. A mere reconnect keeps it.
- Traffic leaves a guest only while the server has lately confirmed the epoch.
- Without a confirmation for a minute, every guest stops.
"""

import asyncio
from collections.abc import Collection
from contextlib import suppress

from nessie.executor import system
from nessie.executor.offer import Offer
from nessie.executor.sandbox import problems, runtime
from nessie.executor.sandbox.sessions import Sessions
from nessie.executor.state import Pairing
from nessie.protocol.admission import check_policy
from nessie.protocol.arguments import CommandArguments
from nessie.protocol.errors import NessieError
from nessie.protocol.frames import SILENCE_SECONDS, Command
from nessie.protocol.results import CommandResult

# A confirmation is asked for every second, and one may be late.
_FRESH_SECONDS = 2.5


class Guests:
    def __init__(self, pairing: Pairing, offer: Offer) -> None:
        self._offer = offer
        self._access_revision: int | None = None
        self._revision = 0
        self.era = 0
        """How often all guests have been stopped. A command that was begun before that gets none."""
        self.changed = asyncio.Event()
        self._confirmed_at = system.uptime()
        self._confirmation = asyncio.Event()
        self._sessions = Sessions(
            pairing.folder / "sandbox",
            offer.workspace,
            pairing.record.server,
            self._confirmed,
            self.changed.set,
        )

    @property
    def live(self) -> Collection[str]:
        return self._sessions.live

    def confirm(self) -> None:
        """The server has just spoken within the present epoch."""
        self._confirmed_at = system.uptime()
        self._confirmation.set()

    async def _confirmed(self) -> None:
        while system.uptime() - self._confirmed_at > _FRESH_SECONDS:
            self._confirmation.clear()
            await self._confirmation.wait()

    async def carry_over(self, access_revision: int) -> None:
        """Begin a new epoch. The daemon may have missed the end of the last one."""
        if access_revision != self._access_revision:
            await self.stop_all()
        self._access_revision = access_revision
        self.confirm()

    async def watch(self) -> None:
        """This runs whether or not there is a connection."""
        if self._offer.descriptor.runtime:
            with suppress(NessieError):  # verified now, so that the first command need not wait for it
                await asyncio.to_thread(runtime.load)
        while True:
            await asyncio.sleep(0.25 if self.live else 1)
            offered = self._offer.current()
            unconfirmed = system.uptime() - self._confirmed_at > SILENCE_SECONDS
            if self.live and (unconfirmed or offered is None or offered.revision != self._revision):
                await self.stop_all()

    async def run(self, command: Command, arguments: CommandArguments, era: int) -> CommandResult:
        if era != self.era:
            raise problems.interrupted()
        check_policy(command, self._offer.current())
        self._revision, policy = command.revision, self._offer.policy
        return await self._sessions.run(
            command.provenance, arguments, policy.sandbox, policy.origins, command=command.id
        )

    def cancel(self, command_id: str) -> None:
        self._sessions.cancel(command_id)

    async def stop(self, run: str) -> None:
        await self._sessions.stop(run)

    async def stop_all(self) -> None:
        self.era += 1
        await self._sessions.stop_all()
