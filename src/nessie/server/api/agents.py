"""The routes by which people manage agents and their tokens."""

from fastapi import APIRouter

from nessie.protocol.model import Identifier, Model, Name
from nessie.server.access import agents, tokens
from nessie.server.api.identity import SignedIn

router = APIRouter(tags=["Agents and tokens"])


class NewAgent(Model):
    name: Name
    team: Identifier | None = None


class ToolPolicy(Model):
    denied_tools: list[str]


class NewToken(Model):
    label: Name = "Token"
    computer: Identifier | None = None
    """Ties the token to one computer. Needed once the agent has grants on several."""


@router.get("/agents")
async def list_agents(me: SignedIn) -> list[agents.Agent]:
    return await me.plane.db.read(agents.list_for, me.person)


@router.post("/agents")
async def create_agent(me: SignedIn, body: NewAgent) -> agents.Agent:
    return await me.plane.db.write(agents.create, me.person, body.name, body.team)


@router.put("/agents/{agent}/tool-policy", status_code=204)
async def set_tool_policy(me: SignedIn, agent: str, body: ToolPolicy) -> None:
    await me.plane.db.write(agents.set_denied_tools, me.person, agent, body.denied_tools)


@router.post("/agents/{agent}/tokens")
async def issue_token(me: SignedIn, agent: str, body: NewToken) -> tokens.IssuedToken:
    """A token with which this agent acts for the person who asks."""
    return await me.plane.db.write(tokens.issue, me.person, agent, body.label, body.computer)


@router.get("/tokens")
async def list_tokens(me: SignedIn) -> list[tokens.Token]:
    return await me.plane.db.read(tokens.list_for, me.person)


@router.delete("/tokens/{token}", status_code=204)
async def revoke_token(me: SignedIn, token: str) -> None:
    """The token's runs end with it. Their drafts stay."""
    await me.plane.db.write(tokens.revoke, me.person, token)
