"""What guests need of this computer, and what to do when it is not there."""

import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from nessie.protocol.descriptor import Backend
from nessie.protocol.errors import Code, NessieError

QEMU = "qemu-system-x86_64"
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_PACKAGES = {
    "bwrap": "bubblewrap",
    "mke2fs": "e2fsprogs",
    "mkfs.erofs": "erofs-utils",
    "mmdebstrap": "mmdebstrap",
    "newuidmap": "uidmap",
    QEMU: "qemu-system-x86",
}
# Each setting under /proc/sys that forbids user namespaces: its value then, and the remedy.
_RESTRICTIONS = {
    "kernel/apparmor_restrict_unprivileged_userns": (
        "1",
        "AppArmor restricts user namespaces, as Ubuntu does since 23.10. Allow them for bubblewrap: put "
        "`abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }` in "
        "/etc/apparmor.d/bwrap and run `sudo apparmor_parser -r /etc/apparmor.d/bwrap`. "
        "Or allow them for all programs: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0",
    ),
    "kernel/unprivileged_userns_clone": (
        "0",
        "User namespaces are for root only. Allow them: sudo sysctl kernel.unprivileged_userns_clone=1",
    ),
    "user/max_user_namespaces": (
        "0",
        "User namespaces are turned off. Allow them: sudo sysctl user.max_user_namespaces=10000",
    ),
}


def find(name: str) -> str | None:
    return shutil.which(name, path=f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin")


def _install(packages: Iterable[str]) -> list[str]:
    names = " ".join(sorted(packages))
    return [f"System packages are missing. Install them: sudo apt-get install {names}"] if names else []


def _lacking(*programs: str) -> set[str]:
    return {_PACKAGES[name] for name in programs if not find(name)}


def program(name: str) -> str:
    if path := find(name):
        return path
    raise NessieError(
        Code.GUEST_FAILED, f"The computer lacks {name}. Its owner can run: nessie-executor doctor"
    )


def why_no_namespaces(settings: Mapping[str, str], complaint: str) -> str:
    for name, (forbidding, remedy) in _RESTRICTIONS.items():
        if settings.get(name) == forbidding:
            return remedy
    return f"bubblewrap cannot make namespaces here, as in many containers. It says: {complaint}"


def _namespace_problems() -> list[str]:
    trial = subprocess.run(
        [
            program("bwrap"),
            "--unshare-all",
            "--unshare-user",
            "--ro-bind",
            "/",
            "/",
            "--proc",
            "/proc",
            "true",
        ],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if trial.returncode == 0:
        return []
    paths = {name: Path("/proc/sys", name) for name in _RESTRICTIONS}
    settings = {name: path.read_text().strip() for name, path in paths.items() if os.access(path, os.R_OK)}
    return [why_no_namespaces(settings, trial.stderr.strip())]


def kvm_problems(device: Path = Path("/dev/kvm")) -> list[str]:
    if not device.exists():
        return [
            f"There is no {device}. Turn on virtualisation in the firmware or, if this is a VM, "
            "nested virtualisation in its host."
        ]
    if not os.access(device, os.R_OK | os.W_OK):
        return [f"You may not use {device}. Run `sudo usermod -aG kvm $USER`, and sign in again."]
    return []


def _has_subordinate_ids() -> bool:
    import pwd

    try:
        # mmdebstrap finds them by name only.
        start = f"\n{pwd.getpwuid(os.geteuid()).pw_name}:"
        return all(start in "\n" + Path(path).read_text() for path in ("/etc/subuid", "/etc/subgid"))
    except (KeyError, OSError):
        return False


def problems(backend: Backend, *, building: bool = False, installing: bool = False) -> list[str]:
    """Each with its remedy. They are for the owner's terminal."""
    if sys.platform != "linux":
        return ["Guests need Linux."]
    found, lacking = [], _lacking("bwrap")
    if not lacking:
        found += _namespace_problems()
    if backend in ("vm", "emulated"):
        lacking |= _lacking(QEMU, "mke2fs", "mkfs.erofs")
        if platform.machine() != "x86_64":
            found.append(f"The backend `{backend}` needs an x86-64 computer.")
    if backend == "vm":
        found += kvm_problems()
    if building or installing:
        lacking |= _lacking("mkfs.erofs")
    if building:
        lacking |= _lacking("mmdebstrap") | (set() if KEYRING.exists() else {"debian-archive-keyring"})
    if building and os.geteuid() != 0:
        lacking |= _lacking("newuidmap")
        if not _has_subordinate_ids():
            found.append(
                "Building a runtime needs a range of ids in /etc/subuid and /etc/subgid. Add an unused one, "
                "such as: sudo usermod --add-subuids 1000000-1065535 --add-subgids 1000000-1065535 $USER\n"
                "Or install a bundle that was built elsewhere, with --from and --sha256."
            )
    return _install(lacking) + found
