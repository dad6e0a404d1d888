"""Arguments, input, output and the end of a command."""

import pytest

from nessie.protocol.limits import OUTPUT_BYTES
from tests.support.guests import attempt, changes, sh
from tests.support.waiting import refusal

CHILDREN = "sleep 600 & setsid sleep 600 & (trap '' TERM HUP; sleep 600 &) ; echo so far"
SLEEPERS = "cat /proc/[0-9]*/comm | grep -c sleep; true"


def test_arguments_reach_the_program_as_they_are(warm):
    args = ["[%s]", "$HOME", "a b", "*", "", "; true", "尼斯"]
    result = warm.call("command.run", program="printf", args=args)
    assert result["stdout"] == "[$HOME][a b][*][][; true][尼斯]"


def test_a_result_has_the_exit_code_and_both_outputs(warm):
    result = attempt(warm, "echo out; echo err >&2; exit 3")
    assert result == {
        "exit_code": 3,
        "stdout": "out\n",
        "stderr": "err\n",
        "truncated": False,
        "timed_out": False,
    }
    assert attempt(warm, "kill -TERM $$")["exit_code"] == -15


def test_a_program_can_open_its_outputs_by_name(warm):
    result = attempt(warm, "echo out >/dev/stdout; echo err >/dev/stderr; yes | head -1")
    assert (result["stdout"], result["stderr"]) == ("out\ny\n", "err\n")


def test_standard_input_is_at_its_end(warm):
    assert sh(warm, "wc -c") == "0\n"


def test_cwd_is_a_folder_of_the_workspace(warm):
    assert sh(warm, "pwd", cwd="src/lib") == "/workspace/src/lib\n"
    assert sh(warm, "pwd") == "/workspace\n"


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({"program": "no-such-program"}, "program_not_found"),
        ({"program": "ls -l"}, "program_not_found"),
        ({"program": "/usr"}, "program_not_found"),
        ({"program": "/etc/passwd"}, "program_not_found"),
        ({"program": "true", "args": ["x" * 100_000] * 70}, "too_large"),
        ({"program": "true", "cwd": "absent"}, "not_found"),
        ({"program": "true", "cwd": "hello.txt"}, "not_a_folder"),
        ({"program": "true", "cwd": "../tmp"}, "path_invalid"),
        ({"program": "true", "cwd": "/tmp"}, "path_invalid"),
    ],
    ids=lambda value: str(value)[:50],
)
def test_a_command_that_cannot_start_is_refused_and_the_guest_stays(warm, arguments, code):
    sh(warm, "touch /tmp/same-guest")
    assert refusal(warm.call, "command.run", **arguments).code == code
    assert sh(warm, "ls /tmp/same-guest")


def test_cwd_follows_no_link(run):
    sh(run, "mkdir -p .venv && ln -sfn /tmp .venv/link")
    assert refusal(sh, run, "true", cwd=".venv/link").code == "path_symlink"


def test_at_the_time_limit_no_child_survives_and_the_work_so_far_is_returned(run):
    result = attempt(run, f"touch so-far; {CHILDREN}; sleep 600", timeout_s=3)
    assert (result["timed_out"], result["stdout"], result["exit_code"]) == (True, "so far\n", -9)
    assert sh(run, SLEEPERS) == "0\n"
    assert changes(run) == {"so-far": "created"}


def test_background_processes_end_with_their_command(warm):
    assert sh(warm, CHILDREN) == "so far\n"
    assert sh(warm, SLEEPERS) == "0\n"


def test_endless_output_keeps_its_head_and_tail(warm, backend):
    size = 2 * 10**9 if backend == "namespace" else 10**8
    result = attempt(warm, f"echo first; head -c {size} /dev/zero; echo last; echo failed >&2")
    assert result["truncated"] and result["stderr"] == "failed\n"
    assert result["stdout"].startswith("first\n") and result["stdout"].endswith("last\n")
    assert "bytes left out" in result["stdout"]
    assert OUTPUT_BYTES - 200 < len((result["stdout"] + result["stderr"]).encode()) <= OUTPUT_BYTES


def test_output_that_is_not_utf8_is_marked(warm):
    assert sh(warm, r"printf 'a\377b'") == "a\ufffdb"
    assert len(sh(warm, "head -c 1000000 /dev/urandom").encode()) <= OUTPUT_BYTES
