"""Which folders hold dependencies and builds. The daemon and the guest must agree on them."""

from collections.abc import Callable, Collection

# Too common as a name for source to count anywhere but beside this file.
_ONLY_BESIDE = {"target": "Cargo.toml"}


def is_dependency_folder(name: str, names: Collection[str], has_sibling: Callable[[str], bool]) -> bool:
    """For a folder outside .git. `names` is the policy's list."""
    return name in names and (name not in _ONLY_BESIDE or has_sibling(_ONLY_BESIDE[name]))
