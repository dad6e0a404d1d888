"""The only code that writes to the owner's folder. It reaches it through open folders alone.

Each step has a `new` and an `old` staging name, in the nearest folder that the promotion leaves in place.
New content is written under `new`; what is there moves to `old`; `new` moves into place. So:

- which of those names exist tells how far a step got, and every method but `swap` can be repeated;
- going back takes only renames, which need no space and restore the very same files;
- no rename replaces anything, and nothing is deleted unless it holds what the manifest says.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from nessie.executor.workspace import names
from nessie.executor.workspace.content import FOLDER, Source, Version, pieces
from nessie.executor.workspace.disk import Disk
from nessie.executor.workspace.failures import naming
from nessie.executor.workspace.rules import STAGING_PREFIX
from nessie.executor.workspace.steps import Step, changed_meanwhile
from nessie.protocol.review import Displaced


class _Slot(NamedTuple):
    step: Step
    new: str
    old: str
    kept: str
    """Where a version goes that lost its place to a save by the owner."""

    @property
    def in_place(self) -> bool:
        """A file for a file: its two renames follow each other at once."""
        return self.step.before.kind == self.step.after.kind


class Swap:
    def __init__(self, disk: Disk, steps: list[Step], token: str) -> None:
        self._disk = disk
        self._slots = []
        paths = {step.path for step in steps}
        for index, step in enumerate(steps):
            top = next((parent for parent in names.parents(step.path) if parent in paths), step.path)
            folder, name = names.split(top)[0], names.split(step.path)[1]
            staged = names.join(folder, f"{STAGING_PREFIX}{token}-{index}")
            kept = names.join(folder, f"{name[:50]}.nessie-kept-{token}-{index}")
            self._slots.append(_Slot(step, f"{staged}.new", f"{staged}.old", kept))
        self._mount = disk.root.mount()
        self._vetted: set[str] = set()

    def stage(self, content: Callable[[Step], Source]) -> None:
        for step, new, _, _ in self._slots:
            above, name = names.split(new)
            self._vet(above)
            mode = step.after.mode
            if step.after.kind == "file":
                source = content(step)
                with (
                    naming(step.path),
                    self._disk.require(above).create_file(name, private=mode is not None) as file,
                ):
                    for piece in pieces(source):
                        file.write(piece)
                    file.adopt(mode, step.traits)
                    file.sync()
            elif step.after.kind == "folder":
                with naming(step.path), self._disk.require(above).create_folder(name) as folder:
                    folder.adopt(None if mode is None else mode | 0o700, step.traits)
        self._sync(slot.new for slot in self._slots if slot.step.after.kind)

    def swap(self) -> None:
        """Raises `conflict` where the owner got there first. The caller then goes back."""
        self._disk.forget()
        self._vetted.clear()
        for slot in reversed(self._slots):
            if slot.step.before.kind and not slot.in_place:
                self._set_aside(slot)
                self._verify(slot)
        for slot in self._slots:
            if slot.in_place:
                self._set_aside(slot)
            if slot.step.after.kind and not self._move(slot.new, slot.step.path):
                raise changed_meanwhile(slot.step.path)
            if slot.in_place:
                self._verify(slot)
        self._sync_all()

    def _vet(self, folder: str) -> None:
        if folder not in self._vetted and self._disk.require(folder).mount() != self._mount:
            raise changed_meanwhile(folder)
        self._vetted.add(folder)

    def _set_aside(self, slot: _Slot) -> None:
        path = slot.step.path
        info = self._disk.info(path)
        if not info or info.kind != slot.step.before.kind or not self._move(path, slot.old):
            raise changed_meanwhile(path)

    def _verify(self, slot: _Slot) -> None:
        """After the rename, when no save by name can reach the file any more."""
        info, before = self._disk.info(slot.old), slot.step.before
        linked = info and info.kind == "file" and info.links > 1
        if not info or linked or info.mode != before.mode or not self._holds(slot.old, before):
            raise changed_meanwhile(slot.step.path)

    def go_back(self) -> None:
        """Undo as much of `swap` as happened. All that is left to do then is `unstage`."""
        self._disk.forget()
        for slot in reversed(self._slots):
            step = slot.step
            placed = step.after.kind and not self._disk.info(slot.new)
            # If the owner cleared the staged files away, the new version is the only one left.
            restorable = not slot.in_place or self._disk.info(slot.old)
            if placed and restorable and self._holds(step.path, step.after):
                self._move(step.path, slot.new)
            if slot.in_place:
                self._move(slot.old, step.path)
        for slot in self._slots:
            if slot.step.before.kind and not slot.in_place:
                self._move(slot.old, slot.step.path)
        for slot in self._slots:
            if self._holds(slot.old, FOLDER):
                self._remove(slot.old)
            self._move(slot.old, slot.kept)
            if self._disk.info(slot.new) and not self._holds(slot.new, slot.step.after):
                self._give_back(slot, slot.new)
        self._sync_all()

    def unstage(self) -> None:
        self._disk.forget()
        for slot in self._slots:
            self._remove(slot.new)
        self._sync(slot.new for slot in self._slots)

    def finish(self) -> None:
        """Delete the old versions. One that the owner wrote to, through a file still open, goes back."""
        self._disk.forget()
        replaced = [slot for slot in self._slots if slot.step.before.kind]
        for slot in replaced:
            if self._holds(slot.old, slot.step.before):
                self._remove(slot.old)
            elif self._disk.info(slot.old):
                self._give_back(slot, slot.old)
        self._sync(slot.old for slot in replaced)

    def displaced(self) -> list[Displaced]:
        kept = (slot for slot in self._slots if self._disk.info(slot.kept))
        return [Displaced(path=slot.step.path, kept_at=slot.kept) for slot in kept]

    def _give_back(self, slot: _Slot, saved: str) -> None:
        self._move(slot.step.path, slot.kept)
        if not self._move(saved, slot.step.path) and not self._move(saved, slot.kept):
            self._move(saved, slot.kept + "-2")
        self._sync([slot.step.path])

    def _holds(self, path: str, version: Version) -> bool:
        """Whether `path` has this content or, for a folder, is an empty one."""
        info = self._disk.info(path)
        if not info or info.kind != version.kind:
            return False
        if info.kind == "folder":
            return not self._disk.require(path).entries()
        return info.size == version.size and self._disk.version(path, info).same_content(version)

    def _move(self, path: str, to: str) -> bool:
        """False where `path` or the folder of `to` is missing, or `to` is taken."""
        info = self._disk.info(path)
        (above, name), (to_above, to_name) = names.split(path), names.split(to)
        if not info or not self._disk.folder(to_above):
            return False
        self._vet(above)
        self._vet(to_above)
        try:
            with naming(to if name.startswith(STAGING_PREFIX) else path):
                self._disk.require(above).rename(name, self._disk.require(to_above), to_name)
        except FileExistsError:
            return False
        if info.kind == "folder":
            self._disk.forget()
        return True

    def _remove(self, path: str) -> None:
        if info := self._disk.info(path):
            above, name = names.split(path)
            self._disk.require(above).remove(name, info.kind)

    def _sync_all(self) -> None:
        self._sync(path for slot in self._slots for path in (slot.new, slot.step.path))

    def _sync(self, paths: Iterable[str]) -> None:
        for above in sorted({names.split(path)[0] for path in paths}):
            if folder := self._disk.folder(above):
                folder.sync()
