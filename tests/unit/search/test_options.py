import pytest

from nightrig.errors import SetupError
from nightrig.search.options import options_from_params


def test_storage_on_a_volume_must_be_in_the_allowed_folders(tmp_path, monkeypatch):
    params = dict.fromkeys(["workers", "image", "secret"]) | {"volumes": {str(tmp_path): "claim"}}
    monkeypatch.setenv("NIGHTRIG_FOLDERS", str(tmp_path / "shared"))
    assert options_from_params(params | {"storage": f"{tmp_path}/shared/fits"})["storage"] == f"{tmp_path}/shared/fits"
    with pytest.raises(SetupError, match="Add its folder to NIGHTRIG_FOLDERS"):
        options_from_params(params | {"storage": f"{tmp_path}/shared/../fits"})
