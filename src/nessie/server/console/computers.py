"""The list of computers, adding one, and a computer's own page."""

from typing import Literal

from fastapi import APIRouter, Response

from nessie.protocol.errors import NessieError
from nessie.server.access import agents
from nessie.server.accounts import people
from nessie.server.api.identity import SignedIn
from nessie.server.console.pages import PageRoute, page
from nessie.server.dispatch import activity
from nessie.server.fleet import overview, pairing

router = APIRouter(route_class=PageRoute)


@router.get("/computers")
async def list_computers(me: SignedIn) -> Response:
    return await page("computers/list.html", me, computers=await me.plane.db.note(overview.of_all, me.person))


@router.get("/computers/add")
async def add_computer(
    me: SignedIn, code: str = "", computer: str = "", by: Literal["code", "enrolment"] = "code"
) -> Response:
    """One screen for all of pairing. Once the server knows the computer, the address names that instead."""
    db = me.plane.db
    asking, error = None, None
    if code:
        try:
            with me.plane.throttle.guess("code", me.person.id, me.address):
                asking = await db.read(pairing.look_up, code)
        except NessieError as refusal:
            error = refusal
    return await page(
        "computers/add.html",
        me,
        by=by,
        code=code,
        asking=asking,
        error=error,
        teams=await db.read(people.teams_of, me.person),
        computer=await db.note(overview.of_one, me.person, computer) if computer else None,
    )


@router.get("/computers/{computer}")
async def show_computer(
    me: SignedIn, computer: str, tab: Literal["overview", "agents"] = "overview"
) -> Response:
    return await page(
        f"computers/{tab}.html",
        me,
        tab=tab,
        computer=await me.plane.db.note(overview.of_one, me.person, computer),
        agents=await me.plane.db.read(agents.list_for, me.person),
        guests=await me.plane.db.read(activity.list_runs, me.person, guest_on=computer),
    )
