"""Agents with their tokens, and connecting a new one to a computer in one go."""

from fastapi import APIRouter, Response

from nessie.protocol.states import ExecutorState
from nessie.server.access import agents, tokens
from nessie.server.accounts import people
from nessie.server.api.identity import SignedIn
from nessie.server.console import setups
from nessie.server.console.pages import PageRoute, page
from nessie.server.dispatch import activity
from nessie.server.fleet import overview

router = APIRouter(route_class=PageRoute)


@router.get("/agents")
async def list_agents(me: SignedIn) -> Response:
    db = me.plane.db
    computers = await db.note(overview.of_all, me.person)
    return await page(
        "agents/list.html",
        me,
        agents=await db.read(agents.list_for, me.person),
        tokens=await db.read(tokens.list_for, me.person),
        teams=await db.read(people.teams_of, me.person),
        computers=[computer for computer in computers if computer.state is not ExecutorState.REVOKED],
        setups=setups.for_server(me.plane.url),
    )


@router.get("/agents/connect")
async def connect_agent(me: SignedIn, computer: str, agent: str = "") -> Response:
    """With `agent`, the grant has been made and the page waits for that agent's first call."""
    db = me.plane.db
    runs = await db.read(activity.list_runs, me.person) if agent else []
    return await page(
        "agents/connect.html",
        me,
        computer=await db.note(overview.of_one, me.person, computer),
        agent=await db.read(agents.visible, me.person, agent) if agent else None,
        run=next((run for run in runs if run.agent_id == agent), None),
        teams=await db.read(people.teams_of, me.person),
        setups=setups.for_server(me.plane.url),
    )
