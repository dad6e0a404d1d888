"""The rows. Each module here names its own in `ROWS`, so a new subject is one new file."""

import pkgutil
from collections.abc import Callable, Coroutine
from importlib import import_module

from benchmarks.bench import Bench
from benchmarks.results import Result

Row = Callable[[Bench], Coroutine[None, None, list[Result]]]


def discover() -> dict[str, Row]:
    modules = (import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__))
    return {name: row for module in modules for name, row in module.ROWS.items()}
