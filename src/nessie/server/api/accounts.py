"""The routes for joining, signing in and signing out."""

from typing import Annotated

from fastapi import APIRouter, Request, Response
from pydantic import Field

from nessie.protocol.model import Model, Name
from nessie.server.accounts import passwords, people, sessions
from nessie.server.accounts.people import Email, Person, Team
from nessie.server.api.identity import SignedIn, address_of, plane_of, set_session
from nessie.server.plane import Plane

router = APIRouter(tags=["Accounts"])

Password = Annotated[str, Field(max_length=1024, repr=False)]


class Confirmation(Model):
    password: Password


class SignIn(Confirmation):
    email: Email


class Joining(SignIn):
    invitation: str = Field(max_length=64)
    name: Name


class Session(Model):
    person: Person
    teams: list[Team]
    csrf_token: str
    """Send it as `X-CSRF-Token` with every request that is not a GET."""


async def _describe(plane: Plane, person: Person, secret: str) -> Session:
    teams = await plane.db.read(people.teams_of, person)
    return Session(person=person, teams=teams, csrf_token=sessions.csrf_token(plane.keys, secret))


async def _begin(plane: Plane, person: Person, response: Response) -> Session:
    secret = await plane.db.write(sessions.begin, person)
    set_session(plane, response, secret)
    return await _describe(plane, person, secret)


@router.post("/accounts")
async def join(request: Request, response: Response, body: Joining) -> Session:
    """Create an account from a one-time link, and sign in."""
    plane = plane_of(request)
    await plane.db.read(people.open_invitation, body.invitation)
    password_hash = await passwords.make_hash(body.password)
    person = await plane.db.write(people.join, body.invitation, body.name, body.email, password_hash)
    return await _begin(plane, person, response)


@router.post("/session")
async def sign_in(request: Request, response: Response, body: SignIn) -> Session:
    plane = plane_of(request)
    return await _begin(
        plane, await passwords.identify(plane, body.email, body.password, address_of(request)), response
    )


@router.get("/session")
async def current_session(me: SignedIn) -> Session:
    return await _describe(me.plane, me.person, me.secret)


@router.delete("/session", status_code=204)
async def sign_out(me: SignedIn, response: Response) -> None:
    await me.plane.db.write(sessions.end, me.person, me.secret)
    set_session(me.plane, response, None)
