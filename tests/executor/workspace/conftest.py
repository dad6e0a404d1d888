import pytest

from tests.executor.workspace.desk import Desk
from tests.executor.workspace.guest import Guest


@pytest.fixture
def desk(tmp_path):
    opened = Desk(tmp_path)
    yield opened
    opened.workspace.close()


@pytest.fixture
def start_guest(desk):
    guests = []

    def start(*arguments, **more):
        guests.append(Guest(desk, *arguments, **more))
        return guests[-1]

    yield start
    for guest in guests:
        guest.mirror.close()
