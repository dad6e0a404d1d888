"""The system calls that work in a guest may not make: those that reach past namespaces, or undo a cap."""

import ctypes
import errno
import os
import socket
import struct

from nessie.guest import kernel

# Each pair is for x86-64 and for AArch64.
_MACHINES = ("x86_64", "aarch64")
_AUDIT_ARCH = (0xC000003E, 0xC00000B7)
_CLONE, _UNSHARE, _SOCKET, _SOCKETPAIR, _PRLIMIT = (56, 220), (272, 97), (41, 198), (53, 199), (302, 261)
_PRCTL = (157, 167)
_ANSWERS = {
    # The host's key rings and kernel log know no namespaces.
    "add_key": (248, 217, errno.ENOSYS),
    "request_key": (249, 218, errno.ENOSYS),
    "keyctl": (250, 219, errno.ENOSYS),
    "syslog": (103, 116, errno.EPERM),
    # Wide parts of the kernel that ordinary programs do without.
    "bpf": (321, 280, errno.EPERM),
    "perf_event_open": (298, 241, errno.EPERM),
    "userfaultfd": (323, 282, errno.EPERM),
    "io_uring_setup": (425, 425, errno.ENOSYS),
    "setns": (308, 268, errno.EPERM),
    # A filter cannot read its flags. The C library falls back on clone.
    "clone3": (435, 435, errno.ENOSYS),
    # It would fill a disk between two looks at it. The C library falls back on writing.
    "fallocate": (285, 47, errno.EOPNOTSUPP),
    # Its pages show in no count of memory.
    "memfd_secret": (447, 447, errno.ENOSYS),
    # Succeeds without effect, as some thread pools give up on an error.
    "sched_setaffinity": (203, 122, 0),
}
# Others, such as vsock, reach out of a network namespace.
_FAMILIES = (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, 16)  # 16 is netlink

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_NUMBER, _ARCH, _FIRST_ARGUMENT = 0, 4, 16
_X32 = 0x40000000
SET_DUMPABLE, _SET_SECCOMP, _FILTER = 4, 22, 2

Step = tuple[int, int, int, int]
"""An instruction: its code, how many to skip if true and if false, and its operand."""
_ALLOW: Step = (_RETURN, 0, 0, 0x7FFF0000)


def _fail(number: int) -> Step:
    return _RETURN, 0, 0, 0x50000 | number


def _program(machine: int) -> list[Step]:
    steps = [(_LOAD, 0, 0, _ARCH), (_IF_EQUAL, 1, 0, _AUDIT_ARCH[machine]), _fail(errno.ENOSYS)]
    steps += [(_LOAD, 0, 0, _NUMBER), (_IF_AT_LEAST, 0, 1, _X32), _fail(errno.ENOSYS)]
    for answer in _ANSWERS.values():
        steps += [(_IF_EQUAL, 0, 1, answer[machine]), _fail(answer[2])]
    no_new_users = [(_IF_ANY_BIT, 0, 1, kernel.NEW_USERS), _fail(errno.EPERM)]
    known_family = [(_IF_EQUAL, len(_FAMILIES) - at, 0, int(family)) for at, family in enumerate(_FAMILIES)]
    known_family.append(_fail(errno.EAFNOSUPPORT))
    not_the_agent = [(_IF_EQUAL, 0, 1, 1), _fail(errno.EPERM)]
    # It would hide a process's files from the caps. It succeeds without effect, as key agents insist on it.
    stay_dumpable = [(_IF_EQUAL, 0, 1, SET_DUMPABLE), _fail(0)]
    for call, check in (
        (_CLONE, no_new_users),
        (_UNSHARE, no_new_users),
        (_SOCKET, known_family),
        (_SOCKETPAIR, known_family),
        (_PRLIMIT, not_the_agent),
        (_PRCTL, stay_dumpable),
    ):
        steps += [
            (_IF_EQUAL, 0, len(check) + 2, call[machine]),
            (_LOAD, 0, 0, _FIRST_ARGUMENT),
            *check,
            _ALLOW,
        ]
    return [*steps, _ALLOW]


def install() -> None:
    machine = os.uname().machine
    if machine not in _MACHINES:
        raise OSError(errno.ENOSYS, f"there is no system call filter for {machine}")
    steps = _program(_MACHINES.index(machine))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    kernel.prctl(_SET_SECCOMP, _FILTER, struct.pack("HP", len(steps), ctypes.addressof(code)))
