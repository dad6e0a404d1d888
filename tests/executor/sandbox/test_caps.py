"""Each excess is bounded, so that a cap that fails harms nothing."""

import pytest

from tests.support.guests import another_agent, changes, python, sh
from tests.support.waiting import refusal

EXCESSES = {
    "processes": "for i in $(seq 200); do sleep 30 & done; wait",
    "memory": """python3 -c 'import time; hog = [b"x" * 2**20 for _ in range(800)]; time.sleep(30)'""",
    "MiB of memory": """for i in 1 2 3 4; do python3 -c 'import time; x = b"x" * 2**27; time.sleep(60)' & done; wait""",
    "disk": "for i in 1 2 3 4; do head -c 60000000 /dev/zero >~/filler-$i; done",
    "guest's disk": "head -c 250000000 /dev/zero >filler",
    "/tmp": "head -c 300000000 /dev/zero >/tmp/filler",
}


@pytest.mark.parametrize(("named", "line"), EXCESSES.items(), ids=EXCESSES)
def test_an_excess_is_a_coded_error_that_harms_no_draft_and_no_other_run(guests, warm, named, line):
    with another_agent(guests) as agent:
        run = agent.start_run()
        sh(warm, "touch /tmp/same-guest")
        sh(run, "echo so far >earlier")
        error = refusal(sh, run, f"touch unfinished; {line}")
        assert error.code == "guest_limit" and named in error.message
        assert changes(run) == {"earlier": "created"}
        assert (
            sh(run, "cat earlier; test ! -e unfinished && head -c 50000000 /dev/zero >~/room") == "so far\n"
        )
        run.call("sandbox.stop")
    sh(warm, "ls /tmp/same-guest")


def test_memory_that_processes_share_counts_once(warm):
    code = "import os, time\nshared = b'x' * 10**8\nfor _ in range(3): os.fork()\ntime.sleep(1)"
    assert python(warm, code) == ""


def test_work_cannot_take_more_processors(warm):
    code = "import os; os.sched_setaffinity(0, range(64)); print(len(os.sched_getaffinity(0)))"
    assert python(warm, code) == "1\n"
