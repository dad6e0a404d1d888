"""A shell that meets `noexec` does not say so."""

from nessie.executor.sandbox import problems
from nessie.executor.sandbox.settings import Sandbox
from nessie.server.mcp.rendering import render
from tests.support.guests import attempt


def test_a_script_that_a_shell_cannot_execute_gets_a_hint(run):
    result = attempt(run, "echo true >run.sh; chmod +x run.sh; ./run.sh")
    assert result["exit_code"] == 126 and "sandbox.workspace_exec" in result["hint"]
    assert result["hint"] in render("command.run", result)[0].text
    assert "hint" not in attempt(run, "false")


def test_there_is_no_hint_where_the_workspace_executes():
    assert problems.hint(126, Sandbox(workspace_exec=True)) is None
