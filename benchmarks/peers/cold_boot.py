"""The VM of `emulated`, booted and not restored."""

from benchmarks.bench import Bench
from benchmarks.processes import output_of
from benchmarks.sampling import Contender
from nessie.executor.sandbox import prerequisites, qemu_initrd, qemu_process, runtime
from nessie.executor.sandbox.qemu_command import Machine
from nessie.executor.sandbox.settings import Sandbox


def until_the_agent_answers(bench: Bench) -> Contender:
    """It gets no workspace and runs no command, which favours it. Killing it is in its time."""
    version = output_of(prerequisites.program(prerequisites.QEMU), "--version").split()[3]
    bench.versions.add(f"QEMU {version}")
    system, machine = runtime.load(), Machine.of(Sandbox(backend="emulated"))
    initrd = bench.new_folder() / "initrd"
    initrd.write_bytes(b"".join(qemu_initrd.archive(system, qemu_initrd.own_files())))

    async def boot() -> None:
        confinement = machine.confinement(system, initrd, None)
        await (await qemu_process.launch(confinement, machine.arguments(drives=False), [])).stop()

    # `launch` raises unless the agent has answered.
    return Contender("cold boot", boot, lambda _: None)
