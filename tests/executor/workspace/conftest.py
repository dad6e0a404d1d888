import pytest

from tests.executor.workspace.desk import Desk


@pytest.fixture
def desk(tmp_path):
    opened = Desk(tmp_path)
    yield opened
    opened.workspace.close()
