"""Which folders hold dependencies and builds. The daemon and the guest must agree on them."""

from collections.abc import Callable, Collection

# Too common as a name for source to count anywhere but beside this file.
_ONLY_BESIDE = {"target": "Cargo.toml"}
# A name for source too, with what shows that a tool filled the folder.
_INSTALLED_WITH = {"venv": ("pyvenv.cfg", "conda-meta")}


def depends_on_sibling(name: str) -> bool:
    return name in _ONLY_BESIDE


def may_be_source(name: str, has_child: Callable[[str], bool]) -> bool:
    """For a dependency folder: whether a command that writes in it probably expects that to be kept."""
    return name in _INSTALLED_WITH and not any(map(has_child, _INSTALLED_WITH[name]))


def is_dependency_folder(name: str, names: Collection[str], has_sibling: Callable[[str], bool]) -> bool:
    """For a folder outside .git. `names` is the policy's list."""
    return name in names and (name not in _ONLY_BESIDE or has_sibling(_ONLY_BESIDE[name]))
