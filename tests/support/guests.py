"""For tests that run commands through a stack."""

from contextlib import suppress
from pathlib import Path

from nessie import Client
from tests.support.agent import submit
from tests.support.waiting import eventually


def attempt(run, line, **more):
    return run.call("command.run", program="sh", args=["-c", line], **more)


def sh(run, line, **more):
    """The output of a shell line, which must succeed."""
    result = attempt(run, line, **more)
    assert result["exit_code"] == 0, result
    return result["stdout"]


def python(run, code, *args):
    result = run.call("command.run", program="python3", args=["-c", code, *map(str, args)])
    assert result["exit_code"] == 0, result
    return result["stdout"]


def changes(run):
    return {change["path"]: change["kind"] for change in run.call("workspace.review")["changes"]}


def another_agent(stack):
    """A client for a new agent of the same person, with every grant."""
    person = stack.person
    agent = person.request("POST", "/agents", name="Another")["id"]
    operations = dict.fromkeys(person.computer()["approved"]["operations"], True)
    person.request("PATCH", f"/computers/{person.computer_id}/grants/{agent}", operations=operations)
    return Client(stack.url, person.request("POST", f"/agents/{agent}/tokens", label="Test")["token"])


def _children(pid):
    found = []
    with suppress(OSError):
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            with suppress(OSError):
                found += map(int, listing.read_text().split())
    return found


def guest_processes(stack):
    """The ids of all that the stack's daemon has started under bubblewrap, parents first."""
    found = [pid for pid in _children(stack.executor.process.pid) if _status(pid).startswith("Name:\tbwrap")]
    for pid in found:
        found += _children(pid)
    return found


def _status(pid):
    try:
        return Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return ""


def living(pids):
    return [pid for pid in pids if (status := _status(pid)) and "State:\tZ" not in status]


def begin(stack, run, site, line="sleep 600"):
    """Submit a command, and return its call's id once the site has heard from it."""
    heard = len(site.requests)
    call = submit(
        stack, run, "command.run", program="sh", args=["-c", f"touch begun; curl -s {site.url}; {line}"]
    )
    eventually(lambda: len(site.requests) > heard, 120)
    return call
