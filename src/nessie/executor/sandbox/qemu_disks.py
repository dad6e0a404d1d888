"""The two disks of a session's VM. The host writes each once, before any guest, and never reads either."""

import asyncio
import os
import secrets
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nessie.executor.sandbox import prerequisites
from nessie.executor.sandbox.backend import Plan
from nessie.executor.sandbox.children import Child
from nessie.executor.sandbox.qemu_command import Drives
from nessie.guest.messages import USER
from nessie.protocol.errors import Code, NessieError
from nessie.protocol.model import MIB


@contextmanager
def _staged(image: Path) -> Iterator[Path]:
    staged = image.with_suffix(f".{secrets.token_hex(8)}")
    try:
        yield staged
        staged.replace(image)
    finally:
        staged.unlink(missing_ok=True)


def _sync(path: Path) -> None:
    with path.open("rb") as stream:
        os.fsync(stream.fileno())


async def _make(image: Path, program: str, *arguments: str) -> None:
    maker = Child([prerequisites.program(program), *arguments], stderr=subprocess.DEVNULL)
    try:
        if await maker.wait():
            raise NessieError(
                Code.HOST_ERROR,
                f"The computer cannot make a guest's disk: {program} failed. Is its disk full?",
            )
    finally:
        await maker.kill()
    await asyncio.to_thread(_sync, image)


async def _of_snapshot(snapshot: Path) -> Path:
    image = snapshot.with_suffix(".erofs")
    if not image.exists():
        with _staged(image) as staged:
            owner = f"--force-uid={USER}", f"--force-gid={USER}"
            await _make(staged, "mkfs.erofs", "--quiet", "-x-1", *owner, str(staged), str(snapshot))
    return image


async def _persistent(folder: Path, mib: int) -> Path:
    image = folder / f"disk-1-{mib}.ext4"
    if not image.exists():
        # Resizing would mean parsing what a guest wrote, so another size begins empty.
        for other in folder.glob("disk-*"):  # noqa: ASYNC240
            other.unlink()
        with _staged(image) as staged:
            staged.touch(0o600)
            os.truncate(staged, mib * MIB)
            # The features are named, as the host's defaults may be newer than the guest's kernel.
            features = "none,has_journal,extent,huge_file,flex_bg,metadata_csum,64bit,dir_nlink,extra_isize"
            features += ",sparse_super,large_file,filetype,dir_index,ext_attr"
            lazily = "lazy_itable_init=1,lazy_journal_init=1,nodiscard"
            layout = ("-b4096", "-I256", "-i8192", "-m0", "-O", features, "-E", lazily)
            await _make(staged, "mke2fs", "-qF", *layout, str(staged))
    return image


async def prepare(plan: Plan) -> Drives:
    return Drives(await _of_snapshot(plan.snapshot), await _persistent(plan.disk, plan.settings.disk_mib))
