"""The Linux calls that Python 3.11 lacks."""

import ctypes
import os

READ_ONLY, NO_SET_ID, NO_DEVICES, NO_EXEC = 1, 2, 4, 8
REMOUNT, NO_ACCESS_TIME, BIND, RECURSIVE, PRIVATE = 32, 1024, 4096, 16384, 1 << 18
NEW_MOUNTS, NEW_PIDS, NEW_USERS = 0x20000, 0x20000000, 0x10000000

_libc = ctypes.CDLL(None, use_errno=True)


def call(name: str, *arguments: object) -> int:
    wide = [ctypes.c_ulong(each) if isinstance(each, int) else each for each in arguments]
    result: int = getattr(_libc, name)(*wide)
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{name}: {os.strerror(number)}")
    return result


def prctl(option: int, first: int, second: object = 0) -> None:
    call("prctl", option, first, second, 0, 0)


def mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    try:
        call("mount", source.encode(), target.encode(), kind.encode(), flags, options.encode())
    except OSError as error:
        raise OSError(error.errno, f"{error.strerror} ({kind or source} at {target})") from None


def read_text(path: str) -> str:
    with open(path, "rb", buffering=0) as file:
        return file.readall().decode(errors="replace")


def write_text(path: str, text: str) -> None:
    with open(path, "wb") as file:
        file.write(text.encode())
