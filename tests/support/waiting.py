import time

import pytest

from nessie import NessieError


def eventually(condition, seconds=30):
    """The first truthy value of `condition`. The deadline only keeps a failing test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


def refusal(function, /, *args, **kwargs):
    with pytest.raises(NessieError) as caught:
        function(*args, **kwargs)
    return caught.value
