"""The file system that work sees, built the same way on every backend."""

import os

from nessie.guest import kernel, trees
from nessie.guest.kernel import BIND, NO_ACCESS_TIME, NO_DEVICES, NO_EXEC, NO_SET_ID, READ_ONLY, REMOUNT
from nessie.guest.layers import STORE
from nessie.guest.messages import HOME, RUNTIME, SNAPSHOT, WORKSPACE, Setup

_ROOT = "/run/nessie/root"
_EMPTY = "/run/nessie/empty"
_PLAIN = NO_SET_ID | NO_DEVICES
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
_LINKS = {"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2"}
_ABOUT_THE_HOST = ("cmdline", "keys", "key-users")
IN_MEMORY = ("/tmp", "/var/tmp", "/dev/shm")


def enter(setup: Setup, files: dict[str, str]) -> None:
    """Build the root and move into it. `files` are put under /run, read-only."""
    for folder in (_ROOT, _EMPTY):
        os.makedirs(folder, exist_ok=True)
    if trees.is_folder(RUNTIME):
        # Overlays throughout: a bind mount would show the host's path in /proc/self/mountinfo.
        kernel.mount(
            "runtime", _ROOT, "overlay", READ_ONLY | _PLAIN, f"lowerdir={RUNTIME}:{_EMPTY},userxattr"
        )
    else:
        kernel.mount("/", _ROOT, flags=BIND)
        kernel.mount("", _ROOT, flags=REMOUNT | BIND | READ_ONLY | _PLAIN)
    _mount_devices()
    _mount_writable(setup)
    kernel.mount("proc", f"{_ROOT}/proc", "proc", _PLAIN | NO_EXEC)
    for name in _ABOUT_THE_HOST:
        if trees.mode_of(f"{_ROOT}/proc/{name}"):
            kernel.mount("/dev/null", f"{_ROOT}/proc/{name}", flags=BIND)
    kernel.mount("run", f"{_ROOT}/run", "tmpfs", _PLAIN, "mode=755")
    for path, text in files.items():
        kernel.write_text(_ROOT + path, text)
    for place in ("/run", "/dev"):
        kernel.mount("", _ROOT + place, flags=REMOUNT | BIND | READ_ONLY | _PLAIN | NO_EXEC)
    os.chroot(_ROOT)
    os.chdir("/")


def _mount_writable(setup: Setup) -> None:
    flags = _PLAIN | NO_ACCESS_TIME | (0 if setup["workspace_exec"] else NO_EXEC)
    for target, lower, name in ((WORKSPACE, SNAPSHOT, "upper"), (HOME, _EMPTY, "home")):
        layers = f"lowerdir={lower},upperdir={STORE}/{name},workdir={STORE}/work/{name}"
        # Without `volatile`, stopping a guest would wait for all of the host's disk to be synced.
        kernel.mount(name, _ROOT + target, "overlay", flags, f"{layers},userxattr,index=off,volatile")
        # The overlay leaves these unreadable, and an ordinary user's daemon could then not copy the disk.
        trees.remove(f"{STORE}/work/{name}/work/incompat")
        os.chmod(f"{STORE}/work/{name}/work", 0o700)
    size = setup["memory_bytes"] // 2
    for place in IN_MEMORY:
        if trees.is_folder(_ROOT + place):
            kernel.mount(
                "tmp", _ROOT + place, "tmpfs", flags, f"mode=1777,size={size},nr_inodes={size // 4096}"
            )


def _mount_devices() -> None:
    dev = f"{_ROOT}/dev"
    kernel.mount("dev", dev, "tmpfs", _PLAIN, "mode=755")
    for name in _DEVICES:
        kernel.write_text(f"{dev}/{name}", "")
        kernel.mount(f"/dev/{name}", f"{dev}/{name}", flags=BIND)
    for name, target in _LINKS.items():
        os.symlink(target, f"{dev}/{name}")
    for name in ("pts", "shm"):
        os.mkdir(f"{dev}/{name}")
    kernel.mount("devpts", f"{dev}/pts", "devpts", NO_SET_ID | NO_EXEC, "newinstance,ptmxmode=666,max=64")
