"""The local policy: what it may say, and reading it."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, ValidationError, ValidationInfo

from nessie.executor.gateway.origins import Origins
from nessie.executor.sandbox.settings import Sandbox
from nessie.executor.workspace import Rules, check_pattern
from nessie.protocol.descriptor import Promoters
from nessie.protocol.errors import Code, NessieError
from nessie.protocol.limits import Limits
from nessie.protocol.model import Model
from nessie.protocol.operations import AGENT_OPERATIONS
from nessie.protocol.text import visible


def _pattern(text: str, info: ValidationInfo) -> str:
    check_pattern(text)
    if info.context and f"{text}/".startswith(f"{info.context}/"):
        raise ValueError("a pattern starts at the workspace root, so leave the folder's own path out")
    return text


def _operation(name: str) -> str:
    if name not in AGENT_OPERATIONS:
        raise ValueError(f"there is no such operation to offer; there are {', '.join(AGENT_OPERATIONS)}")
    return name


Pattern = Annotated[str, AfterValidator(_pattern)]


class Policy(Model):
    # These two have no default, so that a file that an editor has just emptied offers nothing.
    version: Literal[1]
    operations: list[Annotated[str, AfterValidator(_operation)]]
    hidden: list[Pattern] = Field(default_factory=list)
    visible: list[Pattern] = Field(default_factory=list)
    promoters: Promoters = "owner"
    limits: Limits = Limits()
    sandbox: Sandbox = Sandbox()
    origins: Origins = Origins()

    @property
    def rules(self) -> Rules:
        return Rules(hidden=tuple(self.hidden), visible=tuple(self.visible), limits=self.limits)


def _broken(why: str) -> NessieError:
    return NessieError(Code.INVALID_ARGUMENTS, f"policy.toml: {why}")


def decode(saved: bytes) -> str:
    try:
        return saved.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise _broken("it is not UTF-8. Save it again in that encoding.") from None


def parse(text: str, root: Path | None = None) -> Policy:
    try:
        said = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1].removesuffix("\r") if place else ""
        raise _broken(f"{error}{line and ': '}{visible(line[:120]) or '.'}") from None
    try:
        return Policy.model_validate(said, strict=True, context=root)
    except ValidationError as error:
        # tomlkit is needed only to name a line, and the idle daemon is smaller without it.
        from nessie.executor.policy_file import line_of

        problem = min(error.errors(), key=lambda each: each["type"] == "missing")
        key = ".".join(str(part) for part in problem["loc"] if isinstance(part, str))
        if problem["type"] == "missing":
            raise _broken(f"the key {key} is missing.") from None
        why = (
            "unknown key"
            if problem["type"] == "extra_forbidden"
            else problem["msg"].removeprefix("Value error, ")
        )
        raise _broken(f"line {line_of(text, problem['loc'])}, {key}: {why.rstrip('.')}.") from None


def read(path: Path) -> str:
    try:
        return decode(path.read_bytes())
    except OSError as error:
        raise _broken(f"{error.strerror}.") from None


def load(path: Path, root: Path | None = None) -> Policy:
    return parse(read(path), root)
