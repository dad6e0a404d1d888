"""What goes into a runtime: its Debian packages, and the toolchains that add to them."""

import platform
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from nessie.protocol.model import Model

FILE = "recipe.json"
PACKAGE_NAME = r"^[a-z0-9][a-z0-9.+-]*[a-z0-9+]$"
DEFAULT_PACKAGES = frozenset(
    {
        *("python3", "python3-pip", "python3-venv", "python-is-python3", "nodejs", "npm", "git"),
        *("curl", "ca-certificates", "netbase", "procps", "less", "file", "patch", "jq", "unzip", "xz-utils"),
    }
)


class Toolchain(NamedTuple):
    packages: tuple[str, ...]
    origins: tuple[str, ...]
    """Of its public registry."""


_COMPILER = ("gcc", "g++", "make", "libc6-dev", "pkgconf")
TOOLCHAINS = {
    "python": Toolchain((*_COMPILER, "python3-dev"), ("https://pypi.org", "https://files.pythonhosted.org")),
    "node": Toolchain((*_COMPILER, "libnode-dev"), ("https://registry.npmjs.org",)),
    # Debian's plain `cargo` is too old for a registry without git.
    "rust": Toolchain(
        (*_COMPILER, "cargo-web", "rustc-web"), ("https://index.crates.io", "https://static.crates.io")
    ),
    "go": Toolchain((*_COMPILER, "golang-go"), ("https://proxy.golang.org", "https://sum.golang.org")),
}


class Recipe(Model):
    version: Literal[1] = 1
    machine: str = Field(default_factory=platform.machine)
    packages: list[Annotated[str, Field(pattern=PACKAGE_NAME)]]
