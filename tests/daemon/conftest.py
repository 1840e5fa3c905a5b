from contextlib import ExitStack

import pytest

from tests.daemon.harness import DaemonHarness


@pytest.fixture
def harness_factory(tmp_path):
    with ExitStack() as exit_stack:
        yield lambda state_dir=tmp_path, **settings: exit_stack.enter_context(
            DaemonHarness(state_dir, **settings)
        )


@pytest.fixture
def harness(harness_factory):
    return harness_factory()
