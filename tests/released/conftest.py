import shutil
from pathlib import Path

import pytest

RELEASES = sorted(each.parent for each in Path(__file__).parent.glob("*/surface.txt"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request, tmp_path):
    """A copy of what `pin.py` recorded of one release."""
    return shutil.copytree(request.param, tmp_path / "release")
