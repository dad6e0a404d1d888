"""sandbox-runtime's `srt`, with no network and one writable folder. It makes a new sandbox for each command."""

import json
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.cache import npm_package
from benchmarks.processes import output_of
from benchmarks.sampling import Contender, equals

# The last release that runs on Node 20.
_VERSION = "0.0.78"
_SETTINGS = {
    "network": {"allowedDomains": [], "deniedDomains": []},
    "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []},
}


def true(bench: Bench, folder: Path) -> Contender:
    """`srt` puts mount points into `folder` while it runs, so no daemon should have the same one."""
    program = npm_package("@anthropic-ai/sandbox-runtime", _VERSION) / "srt"
    bench.versions.add(f"sandbox-runtime {_VERSION} on Node {output_of('node', '--version').strip()}")
    home = bench.new_folder()
    (settings := home / "settings.json").write_text(json.dumps(_SETTINGS))
    command = "env", f"HOME={home}", "node", program, "--settings", settings
    return Contender("srt", lambda: output_of(*command, "true", cwd=folder), equals(""))
