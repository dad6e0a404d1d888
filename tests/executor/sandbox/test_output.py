import re

from hypothesis import given, settings
from hypothesis import strategies as st

from nessie.executor.sandbox.output import Printed, fit

LIMIT = 1024


def printed(data):
    """As the agent keeps it."""
    return Printed(data[:LIMIT] + data[LIMIT:][-LIMIT:], len(data))


outputs = st.builds(lambda unit, times: unit * times, st.binary(max_size=9), st.integers(0, 700))


@given(outputs, outputs)
@settings(derandomize=True, max_examples=300, deadline=None)
def test_any_output_fits_the_limit_and_is_whole_unless_marked(stdout, stderr):
    out, err, truncated = fit(printed(stdout), printed(stderr), LIMIT)
    assert len((out + err).encode()) <= LIMIT
    assert truncated == ("bytes left out" in out + err)
    whole = stdout.decode(errors="replace"), stderr.decode(errors="replace")
    assert truncated == (len("".join(whole).encode()) > LIMIT)
    assert truncated or (out, err) == whole


def test_a_cut_splits_no_character_and_counts_what_it_left_out():
    for lead in ("", "a", "ab"):
        data = f"{lead}{'尼' * 5000}{lead}".encode()
        out, _, _ = fit(printed(data), printed(b""), LIMIT)
        head, count, tail = re.fullmatch(r"(.*)\n\[… ([\d,]+) bytes.*\]\n(.*)", out).groups()
        assert "\ufffd" not in out
        assert len((head + tail).encode()) + int(count.replace(",", "")) == len(data)


def test_a_short_error_survives_beside_a_long_output():
    assert fit(printed(b"x" * 10**6), printed(b"it failed"), LIMIT)[1] == "it failed"
