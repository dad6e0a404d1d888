"""A runtime as a tar file: unpacking one safely, and writing one."""

import hashlib
import os
import shutil
import tarfile
from collections.abc import Callable
from pathlib import Path
from typing import IO

from nessie.executor.sandbox import runtime_manifest as manifest
from nessie.executor.sandbox.runtime import Runtime
from nessie.protocol.errors import Code, NessieError


def _refused(why: str) -> NessieError:
    return NessieError(Code.RUNTIME_REFUSED, f"This is no usable runtime: {why}. Nothing was installed.")


def _name(text: str) -> str:
    parts = [part for part in text.split("/") if part not in ("", ".")]
    if text.startswith("/") or ".." in parts or "\0" in text:
        raise _refused(f"{text[:200]!r} leads out of it")
    return "/".join(parts)


def _unpack(archive: tarfile.TarFile, into: Path) -> None:
    # Each entry is new and goes into a folder that was made here, so nothing is written through a link.
    # tarfile's own filters do not fit: a system is full of absolute links.
    folders, files = {""}, set[str]()
    for entry in archive:
        if not (name := _name(entry.name)) or entry.isdev():
            continue
        path = into / name
        if name.rpartition("/")[0] not in folders or os.path.lexists(path):
            raise _refused(f"{name[:200]!r} is there twice, or is not in one of its folders")
        if entry.isdir():
            path.mkdir()
            path.chmod(0o755)
            folders.add(name)
        elif entry.issym():
            path.symlink_to(entry.linkname)
        elif entry.islnk():
            if (original := _name(entry.linkname)) not in files:
                raise _refused(f"{name[:200]!r} is a hard link to something else than one of its files")
            path.hardlink_to(into / original)
        elif content := archive.extractfile(entry):
            with path.open("xb") as stream:
                shutil.copyfileobj(content, stream)
            path.chmod(0o755 if entry.mode & 0o111 else 0o644)
            os.utime(path, (entry.mtime, entry.mtime))  # Python's compiled files depend on it
            files.add(name)


def unpack(stream: IO[bytes], into: Path) -> None:
    """Owners, set-id bits, attributes and devices are dropped."""
    into.mkdir()
    into.chmod(0o755)
    try:
        with tarfile.open(fileobj=stream, mode="r|*") as archive:
            _unpack(archive, into)
    except (tarfile.TarError, EOFError, OverflowError, ValueError):
        raise _refused("it is not a whole tar file") from None


def check_digest(stream: IO[bytes], digest: str) -> None:
    found = hashlib.sha256()
    while piece := stream.read(2**20):
        found.update(piece)
    if found.hexdigest() != digest.strip().lower():
        raise _refused("its SHA-256 is not the one that you gave")
    stream.seek(0)


def _anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return entry


def export(runtime: Runtime, bundle: Path, report: Callable[[str], None]) -> str:
    """Returns the bundle's SHA-256. The disk image is left out, as installing makes it again."""
    staged = bundle.with_name(f".{bundle.name}.{os.getpid()}")
    try:
        with tarfile.open(staged, "w:gz", compresslevel=3) as archive:
            for part in sorted(set(runtime.files.iterdir()) - {runtime.image}):
                report(f"Packing {part.name}")
                archive.add(part, part.name, filter=_anonymous)
        staged.replace(bundle)
    finally:
        staged.unlink(missing_ok=True)
    return manifest.file_digest(bundle)
