"""The routes by which people pair and manage computers."""

from typing import Annotated

from fastapi import APIRouter, Path
from pydantic import Field

from nessie.protocol.model import Identifier, Model, Name
from nessie.server.access import agents
from nessie.server.api.accounts import Confirmation
from nessie.server.api.identity import SignedIn
from nessie.server.fleet import descriptors, lifecycle, overview, pairing
from nessie.server.fleet.computers import Computer, Scope
from nessie.server.fleet.overview import Overview

router = APIRouter(tags=["Computers"])


class PairingCode(Model):
    code: str = Field(max_length=64)


class Fingerprint(Model):
    fingerprint: str = Field(max_length=64)
    """As the computer shows it."""


class Placement(Model):
    team: Identifier | None = None
    """Needed only by a person who is in several."""
    scope: Scope = "private"


class Claim(PairingCode, Fingerprint, Placement):
    name: Name | None = None


class Enrollment(Placement):
    name: Name


class Switches(Model):
    operations: dict[str, bool]
    """On or off for each named operation. Others stay as they are."""


@router.post("/pairing-codes/lookup")
async def look_up_code(me: SignedIn, body: PairingCode) -> pairing.Asking:
    """The name and fingerprint of the computer that shows this code."""
    with me.plane.throttle.guess("code", me.person.id, me.address):
        return await me.plane.db.read(pairing.look_up, body.code)


@router.post("/pairing-codes/claim")
async def claim_code(me: SignedIn, body: Claim) -> Overview:
    """Confirm the fingerprint and claim the computer. Its owner then accepts or declines on it."""
    with me.plane.throttle.guess("code", me.person.id, me.address):
        computer = await me.plane.db.write(
            pairing.claim, me.person, body.code, body.fingerprint, body.name, body.team, body.scope
        )
    return await get_computer(me, computer)


@router.post("/enrollments")
async def begin_enrollment(me: SignedIn, body: Enrollment) -> pairing.Enrolled:
    """Create a computer, and the challenge for `nessie-executor pair --enrollment`."""
    return await me.plane.db.write(pairing.begin_enrolment, me.person, body.name, body.team, body.scope)


@router.get("/computers")
async def list_computers(me: SignedIn) -> list[Computer]:
    return await me.plane.db.note(overview.of_all, me.person)


@router.get("/computers/{computer}")
async def get_computer(me: SignedIn, computer: str) -> Overview:
    return await me.plane.db.note(overview.of_one, me.person, computer)


@router.post("/computers/{computer}/confirmation", status_code=204)
async def confirm_fingerprint(me: SignedIn, computer: str, body: Fingerprint) -> None:
    """Confirm the fingerprint of an enrolled computer."""
    await me.plane.db.write(pairing.confirm, me.person, computer, body.fingerprint)


@router.post("/computers/{computer}/revisions/{revision}/activation", status_code=204)
async def activate_revision(
    me: SignedIn, computer: str, revision: Annotated[int, Path(ge=1)], body: Confirmation
) -> None:
    """Approve the descriptor revision that waits for review."""
    await me.confirm(body.password)
    await me.plane.db.write(descriptors.activate, me.person, computer, revision)


@router.patch("/computers/{computer}/grants/{agent}", status_code=204)
async def set_grants(me: SignedIn, computer: str, agent: str, body: Switches) -> None:
    await me.plane.db.write(agents.set_grants, me.person, computer, agent, body.operations)


@router.post("/computers/{computer}/pause", status_code=204)
async def pause(me: SignedIn, computer: str) -> None:
    await me.plane.db.write(lifecycle.set_paused, me.person, computer, True)


@router.post("/computers/{computer}/resume", status_code=204)
async def resume(me: SignedIn, computer: str) -> None:
    await me.plane.db.write(lifecycle.set_paused, me.person, computer, False)


@router.post("/computers/{computer}/disconnect", status_code=204)
async def disconnect(me: SignedIn, computer: str) -> None:
    """Final: the computer's key, grants and candidates stop working."""
    await me.plane.db.write(lifecycle.disconnect, me.person, computer)


@router.delete("/computers/{computer}", status_code=204)
async def delete(me: SignedIn, computer: str) -> None:
    """Disconnect the computer and remove it from the list."""
    await me.plane.db.write(lifecycle.disconnect, me.person, computer, deleted=True)
