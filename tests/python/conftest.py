import pytest

import acl
from harness import ok


@pytest.fixture(autouse=True)
def device():
    ok(acl.rt.set_device(0))
    yield
    ok(acl.rt.reset_device_force(0))
