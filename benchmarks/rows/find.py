"""Finding files by name, beside the MCP filesystem server."""

import os

from benchmarks import corpora, mcp_calls, paging
from benchmarks.bench import Bench
from benchmarks.peers import mcp_filesystem
from benchmarks.results import NotMeasured, Result, expect, faster
from benchmarks.sampling import Contender, compare, equals
from nessie.testing import local_stack

_NAME = "models.py"


async def find(bench: Bench) -> list[Result]:
    folder, glob = bench.medium, f"**/{_NAME}"
    wanted = {path for path in corpora.files_in(folder) if os.path.basename(path) == _NAME}
    if not wanted:
        raise NotMeasured(f"the corpus has no {_NAME}")
    with local_stack(folder) as stack:
        run = stack.agent.start_run()
        async with mcp_filesystem.client(bench, folder) as client:
            ours = Contender("SDK", lambda: paging.files_named(run, glob), equals(wanted))
            peer = Contender(
                "MCP filesystem",
                lambda: mcp_calls.tool_text(client, "search_files", path=str(folder), pattern=glob),
                lambda text: expect(set(text.splitlines()), {str(folder / path) for path in wanted}),
            )
            timings = await compare(ours, peer, rounds=bench.scaled(15))
    return [faster("Find files by name, medium", *timings, 10, f"`{glob}`, {len(wanted)} files")]


ROWS = {"find": find}
