"""Each excess is bounded, so that a cap that fails harms nothing."""

import pytest

from nessie.testing import local_stack
from tests.support.guests import CAPS, another_agent, changes, python, sh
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


HOARD = """
import ctypes, mmap, os, socket, sys, tempfile, threading, time
libc = ctypes.CDLL(None)
kind, count = sys.argv[1], int(sys.argv[2])

def files():
    for _ in range(count):
        fd = os.memfd_create("hoard") if kind == "memory" else os.open(".", os.O_TMPFILE | os.O_RDWR)
        for _ in range(16):
            os.write(fd, bytes(2**20))
        yield fd

def hold(keep=lambda fd: None):
    for fd in files():
        keep(fd)
    time.sleep(3)
    os._exit(0)

def after_the_main_thread(job):
    threading.Thread(target=lambda: (time.sleep(0.2), job())).start()
    libc.pthread_exit(None)

def map_and_close(fd):
    libc.mmap(None, ctypes.c_size_t(2**24), mmap.PROT_READ, mmap.MAP_SHARED, fd, ctypes.c_long(0))
    os.close(fd)

def send_and_close(fd, pair=socket.socketpair()):
    socket.send_fds(pair[0], [b"x"], [fd])
    os.close(fd)

def as_an_unreadable_program():
    if sys.argv[3:]:
        hold()
    program = os.memfd_create("program")
    os.write(program, open(sys.executable, "rb").read())
    os.fchmod(program, 0o111)
    os.execve(program, [*sys.orig_argv, "again"], os.environ)
"""
HOLDERS = {
    "a thread that outlives the main one": "after_the_main_thread(hold)",
    "a thread with descriptors of its own": "threading.Thread(target=lambda: (libc.unshare(0x400), hold())).start()",
    "a process that asks not to be dumpable": "libc.prctl(4, 0, 0, 0, 0); hold()",
    "a program that cannot be read": "as_an_unreadable_program()",
    "a mapping": "hold(map_and_close)",
    "a socket": "hold(send_and_close)",
}


@pytest.fixture(scope="module")
def measured(runtime, tmp_path_factory):
    """Only a namespace's memory and disk are measured."""
    caps = CAPS | {"memory_mib": 256, "disk_mib": 64}
    with local_stack(tmp_path_factory.mktemp("measured"), "namespace", {"sandbox": caps}) as stack:
        yield stack


@pytest.mark.parametrize(("kind", "count"), [("memory", 24), ("disk", 10)])
@pytest.mark.parametrize("holder", HOLDERS.values(), ids=HOLDERS)
def test_nameless_files_count_in_a_namespace_whatever_holds_them(measured, holder, kind, count):
    error = refusal(python, measured.agent.start_run(), HOARD + holder, kind, count)
    assert error.code == "guest_limit" and kind in error.message


def test_memory_counts_in_a_namespace_after_the_main_thread_has_ended(measured):
    code = HOARD + "after_the_main_thread(lambda: (b'x' * (320 << 20), hold()))"
    error = refusal(python, measured.agent.start_run(), code, "memory", 0)
    assert error.code == "guest_limit" and "memory" in error.message


def test_work_within_a_namespaces_caps_may_hold_files_in_these_ways(measured):
    code = HOARD + "assert libc.prctl(4, 0, 0, 0, 0) == 0; os.fork() or os._exit(0)\n"
    code += "kept = [mmap.mmap(fd, 0) for fd in files()]; after_the_main_thread(lambda: hold(map_and_close))"
    assert python(measured.agent.start_run(), code, "disk", 1) == ""
