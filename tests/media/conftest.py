import pytest

from support.media import image_channel


@pytest.fixture
def channel(device):
    with image_channel() as opened:
        yield opened
