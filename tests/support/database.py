import sqlite3
from contextlib import closing, contextmanager

from nessie.server.accounts import people
from nessie.server.plane import Plane
from nessie.testing import Person


def sql(stack, statement, *values):
    """Run a statement on the live server's database: to look, or to stand in for the passing of time."""
    with closing(sqlite3.connect(stack.server_dir / "nessie.db", timeout=30)) as db, db:
        db.row_factory = sqlite3.Row
        return [dict(row) for row in db.execute(statement, values)]


@contextmanager
def colleague(stack, email):
    """A second member of the team, signed in."""
    team = sql(stack, "SELECT id FROM teams ORDER BY id")[0]["id"]
    plane = Plane.open(stack.server_dir, stack.url)
    invitation = plane.db.alone(lambda tx: people.invite(tx, "member", team), writing=True)
    plane.db.close()
    person = Person(stack.url, email, "a colleague's password")
    with person.http:
        person.join(invitation, "Colleague")
        person.computer_id, person.agent_id = stack.person.computer_id, stack.person.agent_id
        yield person


def share(stack, person):
    sql(stack, "INSERT INTO shares VALUES (?, ?, 'person', 0)", stack.person.computer_id, person.id)
