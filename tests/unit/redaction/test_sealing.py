"""A sealed value shows no credential, and comes back exactly."""

import json

import pytest

from nightrig import SetupError
from nightrig.redaction import Redactor, Sealer

SEALER = Sealer(lambda _: "0000000a:" + "1" * 64)
VALUE = [
    {"kind": "Secret", "metadata": {"name": "a"}, "stringData": {"short": "Mark", "empty": ""}},
    {"pin_password": 73737373, "args": ["--token", "Marked 1", "x Marked 1 y"], "Marked 1": None},
    "apiVersion: v1\nkind: Secret\nmetadata: {name: b}\nstringData: {anything: Marked2}\n",
]


def sealed(value):
    redactor = Redactor()
    redactor.learn(value)
    return json.loads(json.dumps(redactor.replace(value, SEALER.seal)))


def test_it_comes_back_with_its_types():
    assert "Mark" not in str(sealed(VALUE))
    assert "73737373" not in str(sealed(VALUE))
    assert SEALER.unseal(sealed(VALUE)) == VALUE


def test_a_value_without_placeholders_is_not_copied():
    value = {"a": ({"b": "text"}, range(3))}
    assert SEALER.unseal(value) is value


@pytest.mark.parametrize("key", ["", "0000000a:" + "2" * 64], ids=["lost", "another run's"])
def test_without_its_key_it_is_an_error(key):
    with pytest.raises(SetupError, match="cannot be restored"):
        Sealer(lambda _: key).unseal(sealed(VALUE))
