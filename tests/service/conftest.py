import os

import pytest


@pytest.fixture
def storage_folder(tmp_path, monkeypatch):
    """An empty storage, and none of the deployment's settings."""
    for name in list(os.environ):
        if name.startswith(("NIGHTRIG_SCHEDULE", "NIGHTRIG_TIMEZONE", "NIGHTRIG_RETENTION", "NIGHTRIG_NOTIFY")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("NIGHTRIG_STORAGE", str(tmp_path / "storage"))
    return tmp_path / "storage"
