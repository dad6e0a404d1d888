"""The backends `vm` and `emulated`: the guest agent in a QEMU micro-VM. They differ only in the accelerator."""

from nessie.executor.sandbox import qemu_disks, qemu_idle, qemu_process
from nessie.executor.sandbox.backend import Guest, Mount, Plan
from nessie.executor.sandbox.qemu_command import Drives, Machine
from nessie.guest.messages import DISK, SNAPSHOT
from nessie.protocol.errors import NessieError

_MOUNTS = (
    Mount("/dev/vdb", SNAPSHOT, "erofs", "ro,nosuid,nodev"),
    Mount("/dev/vdc", DISK, "ext4", "nosuid,nodev,noatime,discard,noinit_itable"),
)


async def _restore(plan: Plan, machine: Machine, idle: qemu_idle.Idle, drives: Drives) -> Guest:
    with idle.memory.open("rb") as memory:
        arguments = [*machine.arguments(drives=True), "-incoming", f"fd:{memory.fileno()}"]
        confinement = machine.confinement(plan.runtime, idle.initrd, drives)
        guest = await qemu_process.launch(confinement, arguments, [memory.fileno()])
    guest.mounts = _MOUNTS
    return guest


async def start(plan: Plan) -> Guest:
    machine = Machine.of(plan.settings)
    drives = await qemu_disks.prepare(plan)
    idle = await qemu_idle.obtain(plan.runtime, machine)
    try:
        return await _restore(plan, machine, idle, drives)
    except (NessieError, FileNotFoundError):
        # The computer may have changed in a way that the saved VM's key does not cover.
        idle.discard()
    return await _restore(plan, machine, await qemu_idle.obtain(plan.runtime, machine), drives)
