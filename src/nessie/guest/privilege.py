"""Giving up privilege, once, for the agent and all that it will start.

The agent becomes the same user as the work. It is out of the work's reach because it is process 1, which takes
no signal that it has no handler for, and because it is not dumpable and holds a capability that the work lacks.
"""

import errno
import os
import resource
import struct

from nessie.guest import kernel, seccomp
from nessie.guest.messages import USER, Setup

SPARE_PROCESSES = 12
"""Past the cap, for the agent's own, and so that a storm is still over the cap when its first process has left."""

_DAC_OVERRIDE, _SYS_TIME = 1 << 1, 1 << 25
_SET_KEEP_CAPABILITIES, _DROP_FROM_BOUNDS, _SET_NO_NEW_PRIVILEGES = 8, 24, 38
_CAPABILITIES_VERSION = 0x20080522


def drop(setup: Setup) -> None:
    _limit(setup)
    for capability in range(int(kernel.read_text("/proc/sys/kernel/cap_last_cap")) + 1):
        kernel.prctl(_DROP_FROM_BOUNDS, capability)
    # An ordinary user's namespace has one id, and the agent already has it.
    if os.getuid() != USER:
        kernel.prctl(_SET_KEEP_CAPABILITIES, 1)
        os.setgroups([])
        os.setresgid(USER, USER, USER)
        os.setresuid(USER, USER, USER)
    # The agent must read what a command made unreadable. None is inheritable, so no program gets any.
    kept = _DAC_OVERRIDE | (_SYS_TIME if setup["mounts"] else 0)
    kernel.call(
        "capset", struct.pack("Ii", _CAPABILITIES_VERSION, 0), struct.pack("6I", kept, kept, 0, 0, 0, 0)
    )
    kernel.prctl(_SET_NO_NEW_PRIVILEGES, 1)
    kernel.prctl(seccomp.SET_DUMPABLE, 0)  # before the filter, which makes this do nothing
    seccomp.install()
    if {*os.getresuid(), *os.getresgid()} != {USER} or os.getpid() != 1:
        raise OSError(errno.EPERM, "privilege was not dropped")


def _limit(setup: Setup) -> None:
    for kind, most in (
        (resource.RLIMIT_NPROC, setup["processes"] + SPARE_PROCESSES),
        (resource.RLIMIT_FSIZE, max(setup["disk_bytes"], setup["memory_bytes"] // 2)),
        (resource.RLIMIT_NOFILE, 16384),
        (resource.RLIMIT_CORE, 0),
    ):
        hard = resource.getrlimit(kind)[1]
        allowed = most if hard == resource.RLIM_INFINITY else min(most, hard)
        resource.setrlimit(kind, (allowed, allowed))
    # Guests spread over the processors, each from a place of its own.
    processors = sorted(os.sched_getaffinity(0))
    first = int(setup["seed"][:4], 16) % len(processors)
    os.sched_setaffinity(0, (processors[first:] + processors[:first])[: setup["cpus"]])
    # A host that runs out of memory ends a guest before anything of its owner's.
    kernel.write_text("/proc/self/oom_score_adj", "1000")
