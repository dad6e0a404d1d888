import subprocess
from contextlib import contextmanager

import httpx2
import pytest

from nessie.executor import pairing, state
from nessie.local.processes import Daemon
from nessie.protocol.pairing import CodeRequest, Rotation
from nessie.protocol.signing import SigningKey, fingerprint
from tests.support.commands import BIN, executor, executor_environment, read_until
from tests.support.database import colleague, sql
from tests.support.relay import Relay
from tests.support.waiting import eventually, refusal


@pytest.fixture
def home(tmp_path):
    return tmp_path / "state"


@contextmanager
def asking(url, home, folder):
    """`pair`, showing its code."""
    command = [BIN / "nessie-executor", "pair", "--server", url, "--workspace", folder]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env=executor_environment(home), text=True, **pipes) as process:
        try:
            shown = read_until(process, "Fingerprint").removeprefix("Fingerprint").strip()
            yield process, read_until(process, "Code").removeprefix("Code").strip(), shown
        finally:
            process.kill()


@contextmanager
def running(home):
    daemon = Daemon(state.find(home, None))
    try:
        yield daemon
    finally:
        daemon.stop()


def claim(stack, code, shown):
    return stack.person.request("POST", "/pairing-codes/claim", code=code, fingerprint=shown)["id"]


def state_of(stack, computer):
    return stack.person.request("GET", f"/computers/{computer}")["state"]


def test_pairing_by_code_needs_the_fingerprint_and_then_the_owners_yes(shared, home, folder, tmp_path):
    (tmp_path / "link").symlink_to(folder)
    with asking(shared.url, home, tmp_path / "link") as (process, code, shown):
        assert code.replace(" ", "") not in str(sql(shared, "SELECT * FROM pairings"))
        typed = f" {code.replace(' ', ' - ')} "
        assert shared.person.request("POST", "/pairing-codes/lookup", code=typed)["fingerprint"] == shown
        assert refusal(claim, shared, code, shown[::-1]).code == "wrong_state"
        computer = claim(shared, typed, shown)
        assert "Owner <owner@example.com> claimed this computer for the team" in read_until(
            process, "claimed"
        )
        assert state_of(shared, computer) == "pending_pairing"
        assert "Paired as" in process.communicate("y\n")[0]
    assert state.find(home, None).root == folder
    with running(home):
        eventually(lambda: state_of(shared, computer) == "online")
        assert "waits for review" in shared.person.request("GET", f"/computers/{computer}")["unready"]


def test_declining_on_the_computer_pairs_nothing(shared, home, folder):
    with asking(shared.url, home, folder) as (process, code, shown):
        computer = claim(shared, code, shown)
        assert "Declined" in process.communicate("n\n")[0]
    assert (state_of(shared, computer), list(home.iterdir())) == ("revoked", [])


def test_unknown_used_and_expired_codes_get_one_answer(shared, home, folder):
    with (
        asking(shared.url, home, folder) as (_, used, shown),
        asking(shared.url, home / "b", folder) as (_, old, _),
    ):
        claim(shared, used, shown)
        sql(shared, "UPDATE pairings SET expires_at = expires_at - 600 WHERE code_digest IS NOT NULL")
        answers = {refusal(claim, shared, code, shown).message for code in ("0000 0000", used, old)}
    assert len(answers) == 1


def test_guessing_codes_is_limited(shared):
    with colleague(shared, "guesser@example.com") as person:
        codes = [
            refusal(person.request, "POST", "/pairing-codes/lookup", code=f"{n:08}").code for n in range(11)
        ]
    assert codes == ["not_found"] * 10 + ["rate_limited"]


def test_a_request_must_be_signed_by_the_key_that_it_names(shared):
    frame = SigningKey.generate().sign(CodeRequest(public_key=SigningKey.generate().public, name="x"))
    assert (
        httpx2.post(f"{shared.url}/api/v1/executor/code", content=frame).json()["error"]["code"]
        == "frame_refused"
    )


def test_an_interrupted_pairing_goes_on_with_the_same_key(shared, home, folder):
    with asking(shared.url, home, folder) as (_, code, shown):
        computer = claim(shared, code, shown)
    again = executor(home, "pair", "--server", shared.url, "--workspace", folder, typed="y\n")
    assert shown in again.stdout
    assert state.find(home, None).executor == computer


def enrol(url, home, folder, enrolled, challenge=None):
    options = ["--server", url, "--workspace", folder, "--enrollment", enrolled["enrollment"]]
    return executor(home, "pair", *options, typed=f"{challenge or enrolled['challenge']}\r\n")


def test_an_enrolled_computer_is_unusable_until_a_person_confirms_its_fingerprint(shared, home, folder):
    enrolled = shared.person.request("POST", "/enrollments", name="Build box")
    assert enrolled["challenge"] not in str(sql(shared, "SELECT * FROM pairings"))
    assert "challenge is wrong" in enrol(shared.url, home, folder, enrolled, "0" * 64).stderr
    assert enrol(shared.url, home, folder, enrolled).returncode == 0
    assert "used or expired" in enrol(shared.url, home / "second", folder, enrolled).stderr
    with running(home) as daemon:
        eventually(lambda: "Waiting for a person to confirm" in daemon.log.read_text())
        assert state_of(shared, enrolled["computer"]) == "pending_pairing"
        shown = fingerprint(state.find(home, None).key.public)
        shared.person.request("POST", f"/computers/{enrolled['computer']}/confirmation", fingerprint=shown)
        eventually(lambda: state_of(shared, enrolled["computer"]) == "online")
    assert enrolled["challenge"] not in daemon.log.read_text()


def test_an_enrolment_lasts_ten_minutes(shared, home, folder):
    enrolled = shared.person.request("POST", "/enrollments", name="Late")
    sql(shared, "UPDATE pairings SET expires_at = expires_at - 600")
    assert "used or expired" in enrol(shared.url, home, folder, enrolled).stderr


def test_a_lost_reply_never_pairs_twice(shared, home, folder):
    enrolled = shared.person.request("POST", "/enrollments", name="Lossy")
    with Relay(shared.url) as relay:
        relay.cut_after = b"/executor/enrolment"
        assert enrol(relay.url, home, folder, enrolled).returncode == 0
        assert relay.cut_after is None
    stored = sql(shared, "SELECT public_key FROM executors WHERE name = 'Lossy'")
    assert stored == [{"public_key": state.find(home, None).key.public}]


def test_a_running_daemon_carries_on_with_a_rotated_key(stack):
    before = stack.person.computer()["fingerprint"]
    said = executor(stack.executor_dir, "rotate-key").stdout
    after = stack.person.computer()["fingerprint"]
    assert after != before
    assert after in said
    assert stack.agent.run().read("hello.txt")["content"] == "hello\n"


def test_a_rotation_whose_reply_was_lost_is_finished_by_the_daemon(stack, monkeypatch):
    stack.executor.stop()
    post = pairing._post

    def lose_the_reply(*arguments):
        post(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(pairing, "_post", lose_the_reply)
    with pytest.raises(KeyboardInterrupt):
        pairing.rotate_key(stack.pairing)
    assert stack.person.computer()["fingerprint"] != fingerprint(stack.pairing.key.public)
    stack.start_executor()
    assert stack.agent.run().read("hello.txt")["content"] == "hello\n"


def test_a_rotation_needs_the_old_key(shared):

    thief = SigningKey.generate()
    for old_key in (shared.pairing.key.public, thief.public):
        rotation = Rotation(public_key=thief.public, executor=shared.pairing.executor, old_key=old_key)
        frame = thief.sign(rotation, thief.sign(rotation))
        assert httpx2.post(f"{shared.url}/api/v1/executor/rotation", content=frame).is_client_error
    assert shared.person.computer()["fingerprint"] == fingerprint(shared.pairing.key.public)


def test_bad_roots_and_addresses_are_refused_before_anything_is_stored(shared, home, folder, tmp_path):
    def said(url=shared.url, root=folder, **environment):
        return executor(home, "pair", "--server", url, "--workspace", root, **environment).stderr

    assert "where Nessie keeps its keys" in said(root=tmp_path)
    assert "not a folder" in said(root=folder / "hello.txt")
    assert "Plain HTTP works only on loopback" in said(
        url="http://nessie.invalid", NESSIE_ALLOW_LOOPBACK_HTTP="1"
    )
    assert "NESSIE_ALLOW_LOOPBACK_HTTP=1" in said(NESSIE_ALLOW_LOOPBACK_HTTP="")
    assert not home.exists()
