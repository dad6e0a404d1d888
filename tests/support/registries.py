"""Lay out a Python package index and an npm registry as files, for a web server of the tests."""

import base64
import hashlib
import io
import json
import tarfile


def place_in_index(folder, name):
    """Where the distribution with this file name goes. The server's listing of that folder is its page."""
    (project := folder / "simple" / name.partition("-")[0]).mkdir(parents=True, exist_ok=True)
    return project / name


def publish_to_npm(folder, url, name, files, **about):
    about |= {"name": name, "version": "1.0.0"}
    packed = folder / f"{name}.tgz"
    with tarfile.open(packed, "w:gz") as archive:
        for path, text in {"package.json": json.dumps(about), **files}.items():
            entry = tarfile.TarInfo(f"package/{path}")
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    digest = base64.b64encode(hashlib.sha512(packed.read_bytes()).digest()).decode()
    version = {**about, "dist": {"tarball": f"{url}/{packed.name}", "integrity": f"sha512-{digest}"}}
    listing = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    (folder / name).write_text(json.dumps(listing))
