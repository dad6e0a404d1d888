"""What keeps a guest from starting."""

import asyncio
import os
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from nessie import NessieError
from nessie.executor.gateway.origins import Origins
from nessie.executor.sandbox import namespace
from nessie.executor.sandbox.settings import Sandbox
from nessie.executor.workspace import Rules, Workspace
from nessie.protocol.arguments import CommandArguments
from tests.support.guests import CAPS, RUN, bare_sessions, copy_runtime, descendants, sh
from tests.support.waiting import refusal


@pytest.fixture(scope="module")
def spare_runtime(runtime):
    with TemporaryDirectory() as home:
        yield copy_runtime(runtime, Path(home))


def test_an_altered_runtime_is_refused_for_warm_and_new_guests(spare_runtime, stack_for, folder, monkeypatch):
    monkeypatch.setenv("NESSIE_RUNTIME_HOME", str(spare_runtime.folder.parent))
    planted = spare_runtime.root / "usr/local/bin/git"
    with stack_for(folder) as stack:
        run = stack.agent.start_run()
        sh(run, "true")
        planted.touch()
        try:
            codes = [refusal(sh, each, "true").code for each in (run, stack.agent.start_run())]
        finally:
            planted.unlink()
        assert codes == ["runtime_refused"] * 2
        assert "altered" in stack.executor.log.read_text()


def command(sessions, backend, name="c"):
    arguments = CommandArguments(program="sleep", args=["20"])
    return sessions.run(RUN, arguments, Sandbox(backend=backend, **CAPS), Origins(), command=name)


@pytest.fixture
def sessions(runtime, folder, tmp_path):
    with closing(Workspace(folder, tmp_path / "state", Rules())) as workspace:
        yield bare_sessions(tmp_path / "guests", workspace)


def test_a_guest_that_cannot_drop_privilege_does_not_start(sessions, monkeypatch):
    monkeypatch.setattr(namespace, "USER", 1001)  # which leaves the guest no user 1000 to become
    error = refusal(asyncio.run, command(sessions, "namespace"))
    assert error.code == "guest_failed" and "did not start" in error.message


def test_a_guest_that_is_stopped_at_any_point_of_its_start_leaves_no_process(sessions, backend):
    async def scenario():
        others = set(descendants(os.getpid()))
        for step in range(14):
            running = asyncio.create_task(command(sessions, backend, f"c{step}"))
            await asyncio.sleep(0.001 * 1.7**step)
            await sessions.stop_all()
            assert not set(descendants(os.getpid())) - others and not sessions.live
            with pytest.raises(NessieError) as caught:
                await running
            assert caught.value.code == "interrupted"

    asyncio.run(scenario())
