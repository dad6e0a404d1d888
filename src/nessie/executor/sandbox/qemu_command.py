"""The command line of a VM, and of the confinement around it."""

import functools
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from nessie.executor.sandbox import prerequisites
from nessie.executor.sandbox.runtime import Runtime
from nessie.executor.sandbox.settings import Sandbox

_KERNEL_OPTIONS = "quiet panic=-1 reboot=t no_timer_check cryptomgr.notests init_on_free=1"
# The kernel learns a disk's size when it boots. So an idle VM boots with empty disks larger than any real
# one, and after a restore each file system keeps within its own size. QEMU refuses to go past a file's end.
_EMPTY = f"driver=null-co,read-zeroes=on,size={2**43}"
_SYSTEM = ("/usr", "/lib", "/lib64", "/etc/ld.so.cache")


@functools.cache
def _clock_options() -> str:
    """An emulated processor counts the host's cycles. Left to measure their rate on a busy host, the kernel
    fails and keeps time by interrupts, which get lost. The host's BogoMIPS are twice that rate in MHz.
    """
    with open("/proc/cpuinfo") as stream:
        found = re.search(r"^bogomips\s*: ([0-9.]+)", stream.read(16384), re.MULTILINE)
    return f" tsc=reliable tsc_early_khz={round(float(found[1]) * 500)}" if found else ""


class Drives(NamedTuple):
    snapshot: Path
    persistent: Path


@dataclass(frozen=True)
class Machine:
    """All that a saved VM depends on, but for its runtime and its agent."""

    hardware: bool
    memory_mib: int
    cpus: int

    @classmethod
    def of(cls, settings: Sandbox) -> "Machine":
        return cls(settings.backend == "vm", settings.memory_mib, min(settings.cpus, os.cpu_count() or 1))

    def arguments(self, *, drives: bool) -> list[str]:
        # Under emulation, the first processor with all that today's wheels assume: later ones are slower.
        processor = (
            ("kvm", "host") if self.hardware else ("tcg,tb-size=256", "Westmere-v1,+rdrand,-spec-ctrl")
        )
        options = _KERNEL_OPTIONS + ("" if self.hardware else _clock_options())
        sources = (
            "driver=raw,file.filename=/runtime,read-only=on,file.locking=off",
            f"{'driver=raw,file.filename=/snapshot,file.locking=off' if drives else _EMPTY},read-only=on",
            f"{'driver=raw,file.filename=/disk' if drives else _EMPTY},discard=unmap",
        )
        arguments = [
            prerequisites.program(prerequisites.QEMU),
            *("-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-nic", "none"),
            *("-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny"),
            *(
                "-M",
                "microvm,acpi=on,rtc=on,dump-guest-core=off",
                "-accel",
                processor[0],
                "-cpu",
                processor[1],
            ),
            *("-m", str(self.memory_mib), "-smp", str(self.cpus)),
            *("-kernel", "/kernel", "-initrd", "/initrd", "-append", options),
            *("-global", "virtio-mmio.force-legacy=false"),
        ]
        for number, drive in enumerate(sources):
            arguments += ["-drive", f"if=none,id=d{number},werror=report,{drive}"]
            arguments += ["-device", f"virtio-blk-device,drive=d{number}"]
        return [
            *arguments,
            *("-device", "virtio-serial-device,max_ports=2", "-device", "virtserialport,chardev=channel"),
        ]

    def confinement(self, runtime: Runtime, initrd: Path, drives: Drives | None) -> list[str]:
        """QEMU sees the system's programs and its own disks: no other file or process, and no network."""
        arguments = [
            prerequisites.program("bwrap"),
            *("--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL"),
            *("--die-with-parent", "--as-pid-1", "--new-session", "--clearenv", "--hostname", "qemu"),
            *("--ro-bind", str(runtime.kernel / "vmlinuz"), "/kernel", "--ro-bind", str(initrd), "/initrd"),
            *("--ro-bind", str(runtime.image), "/runtime"),
        ]
        for path in _SYSTEM:
            arguments += ["--ro-bind-try", path, path]
        # A project or a home folder can be in these.
        for path in filter(os.path.isdir, ("/usr/src", "/usr/home", "/usr/local/src")):
            arguments += ["--tmpfs", path]
        if drives:
            arguments += [
                "--ro-bind",
                str(drives.snapshot),
                "/snapshot",
                "--bind",
                str(drives.persistent),
                "/disk",
            ]
        if self.hardware:
            arguments += ["--dev-bind", "/dev/kvm", "/dev/kvm"]
        return [*arguments, "--remount-ro", "/", "--chdir", "/"]
