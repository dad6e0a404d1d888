"""The command line of benchmarks/run."""

import argparse
import signal
import sys
import tempfile
import traceback
from pathlib import Path

import uvloop

from benchmarks import corpora, report, rows
from benchmarks.bench import Bench
from benchmarks.results import NotMeasured, Result, without_figures


def _arguments(names: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="benchmarks/run",
        description="Measure Nessie beside its peers. Exits with 1 if a row fails, but not for a missed target.",
        epilog=f"{corpora.MEDIUM_VARIABLE} and {corpora.LARGE_VARIABLE} name folders to use in place of "
        "Django's and Linux's source. TMPDIR chooses the disk that is measured.",
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"all by default: {', '.join(names)}")
    parser.add_argument("--quick", action="store_true", help="take a fifth of the samples")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.rows) - set(names):
        parser.error(f"there is no row {min(unknown)!r}; there are {', '.join(names)}")
    return arguments


def main() -> int:
    known = rows.discover()
    arguments = _arguments(list(known))
    # So that being terminated also stops the peers and removes the copies.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    results: list[Result] = []
    status = 0
    with tempfile.TemporaryDirectory(prefix="nessie-benchmarks-") as scratch:
        bench = Bench(Path(scratch).resolve(), quick=arguments.quick)
        for name in arguments.rows or known:
            print(f"Measuring {name}...", file=sys.stderr)
            try:
                results += uvloop.run(known[name](bench))
            except NotMeasured as why:
                results.append(without_figures(name, "not measured", str(why)))
            except Exception as error:
                traceback.print_exc()
                results.append(without_figures(name, "FAILED", repr(error)))
                status = 1
        print(report.table(results), report.notes(results), report.conditions(bench), sep="\n")
    return status


if __name__ == "__main__":
    sys.exit(main())
