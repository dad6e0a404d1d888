"""The README, from a clean clone. NESSIE_TEST_FOLDER names a real project to use in place of the small one."""

import asyncio
import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from tests.product.starting import started
from tests.server.console.screens import button, change, confirm
from tests.support.agent import mcp_client, tool

PASSWORD = "a long enough password"
OLD, NEW = "import functools\n", "import functools  # reviewed\n"


def state_of(folder):
    return {
        str(path.relative_to(folder)): (path.stat().st_mode, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }


def as_agent(url, token, script):
    async def run():
        async with mcp_client(f"{url}/mcp", token) as client:
            return await script(client)

    with ThreadPoolExecutor(1) as thread:  # Playwright's event loop has this thread
        return thread.submit(asyncio.run, run()).result()


async def edit_three_files(client):
    found = await tool(client, "file_search", pattern=f"^{OLD.strip()}$", regex=True, glob="*.py", limit=3)
    paths = [line for line in found.splitlines() if line.endswith(".py")]
    for path in paths:
        assert OLD in await tool(client, "file_read", path=path)
        await tool(client, "file_edit", path=path, old=OLD, new=NEW)
    return paths, re.search(r"http://\S+", await tool(client, "workspace_review"))[0]


def connect_an_agent(page, link):
    page.goto(link)
    page.get_by_label("Your name").fill("Owner")
    page.get_by_label("Email address").fill("owner@example.com")
    page.get_by_label("Password").fill(PASSWORD)
    button(page, "Create account").click()
    button(page, "Confirm fingerprint").click()
    page.get_by_label("Your password").fill(PASSWORD)
    button(page, "Approve").click()
    page.get_by_label("Read and draft changes").check()
    button(page, "Grant and get the set-up").click()
    expect(page.get_by_text("Waiting for its first call")).to_be_visible()
    return re.search(r"nessie_\w{64}", page.content())[0]


def test_an_agent_edits_and_a_person_reviews_promotes_and_undoes(
    repository, new_user, tmp_path, folder, page
):
    if real := os.environ.get("NESSIE_TEST_FOLDER"):
        shutil.copytree(real, folder, dirs_exist_ok=True)
    else:
        for name in ("a.py", "pkg/b.py", "pkg/c.py", "pkg/d.py"):
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(f'"""{name}"""\n\n{OLD}')
    before = state_of(folder)
    subprocess.run(["git", "clone", "-q", repository, tmp_path / "clone"], check=True)
    start = ["scripts/start", folder, "--port"]

    with started([*start, "0"], new_user, tmp_path / "clone") as (_, link):
        url = link.partition("/join")[0]
        token = connect_an_agent(page, link)
        paths, review_url = as_agent(url, token, edit_three_files)
        assert len(paths) == 3
        assert state_of(folder) == before
        page.goto("about:blank")

    with started([*start, url.rpartition(":")[2]], new_user, tmp_path / "clone") as (_, link):
        assert link == url
        assert NEW in as_agent(url, token, lambda client: tool(client, "file_read", path=paths[0]))
        page.set_viewport_size({"width": 1280, "height": 2000})
        page.goto(review_url)
        for path in paths:
            expect(change(page, path)).to_contain_text("# reviewed")
        assert state_of(folder) == before
        button(page, "Promote selected…").click()
        confirm(page, "Promote", PASSWORD)
        expect(page.locator("#outcome")).to_contain_text("Promoted 3 changes")
        edits = {
            path: (before[path][0], before[path][1].replace(OLD.encode(), NEW.encode())) for path in paths
        }
        assert state_of(folder) == before | edits != before

        button(page, "Undo").click()
        confirm(page, "Undo promotion", PASSWORD)
        expect(page.locator("#promotions")).to_contain_text("Undone")
        assert state_of(folder) == before
        page.goto("about:blank")
