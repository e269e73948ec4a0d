import subprocess
import sys

import pytest

from nightrig.errors import SetupError
from nightrig.simulator.inputs.validation import Milli, Place, Quantity, validate

CPU = Place("pod.yaml", ("cpu",))


@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [
        (Milli, 0.1, 100),
        (Milli, "+.5", 500),
        (Milli, "1n", 1),
        (Milli, "1.0000000000000000000000000000001", 1001),
        (Quantity, "1500m", 2),
        (Quantity, "1.5Gi", 3 << 29),
        (Quantity, "12e6", 12_000_000),
        (Quantity, "1E", 10**18),
    ],
)
def test_a_quantity_is_exact_and_rounded_up(kind, value, expected):
    assert validate(kind, value, CPU.at) == expected


@pytest.mark.parametrize("value", ["", "-1m", "1GB", "1ki", "NaN", "Infinity", "1e999999999", True, [1]])
def test_a_bad_quantity_is_refused_with_its_place_and_an_example(value):
    with pytest.raises(SetupError, match=r"pod.yaml: cpu is .*; write an amount that is not negative, such as 2"):
        validate(Quantity, value, CPU.at)


@pytest.mark.slow
def test_the_kubernetes_client_is_not_loaded_until_a_quantity_is_read():
    program = "import sys, nightrig.simulator.sweep.definition; print('kubernetes' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
