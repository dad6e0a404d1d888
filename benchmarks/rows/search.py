"""Searching content, beside ripgrep."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import corpora, paging
from benchmarks.bench import Bench
from benchmarks.peers.ripgrep import Ripgrep
from benchmarks.results import NotMeasured, Result, Timing, WrongAnswer, within
from benchmarks.sampling import Contender, compare, equals
from nessie.testing import local_stack

# The rest is what .gitignore files name, links, and the keys that Nessie hides.
_WHOLE_TREE = 0.99

Queries = Mapping[str, Mapping[str, Any]]

_MEDIUM: Queries = {
    "rare literal": {"pattern": "get_random_secret_key"},
    "ignore-case": {"pattern": "suspiciousoperation", "ignore_case": True},
    "regex": {"pattern": r"class [A-Za-z]+Middleware\(", "regex": True},
}
_LARGE: Queries = {
    "rare literal": {"pattern": "kthread_create_worker_on_cpu"},
    "ignore-case": {"pattern": "pm_resume", "ignore_case": True},
    "regex": {"pattern": r"[A-Z]+_SUSPEND_[0-9A-Z]+\(", "regex": True},
}


def _require_whole_tree(folder: Path, **seen: set[str]) -> None:
    files = corpora.files_in(folder)
    for name, reached in seen.items():
        if len(reached & files) < _WHOLE_TREE * len(files):
            raise WrongAnswer(f"{name} reaches only {len(reached):,} of {len(files):,} files")


async def _search(bench: Bench, size: str, folder: Path, queries: Queries, rounds: int) -> list[Result]:
    ripgrep = Ripgrep(bench, folder)
    pairs: list[list[Timing]] = []
    notes = []
    with local_stack(folder) as stack:
        run = stack.agent.start_run()
        _require_whole_tree(folder, Nessie=paging.files_named(run, "*"), ripgrep=ripgrep.files())
        for kind, query in queries.items():
            if not (lines := ripgrep.search(**query)):
                raise NotMeasured(f"the corpus has no match for {query['pattern']}")
            ours, peer = await compare(
                Contender("SDK", partial(paging.matching_lines, run, **query), equals(lines)),
                Contender(f"ripgrep, {kind}", partial(ripgrep.search, **query), equals(lines)),
                rounds=bench.scaled(rounds),
            )
            pairs.append([ours, peer])
            notes.append(f"{kind} `{query['pattern']}`, {len(lines)} lines, {ours} against {peer}")
    worst = max(pairs, key=lambda pair: pair[0].seconds / pair[1].seconds)
    return [within(f"Search content, {size}, worst pattern", *worst, 4, "; ".join(notes))]


ROWS = {
    "search-medium": lambda bench: _search(bench, "medium", bench.medium, _MEDIUM, rounds=15),
    "search-large": lambda bench: _search(bench, "large", bench.large, _LARGE, rounds=5),
}
