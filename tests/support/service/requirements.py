"""nightrig's requirements, and the constraints that Airflow publishes."""

from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.support.service.plain import CHECKOUT

PUBLISHED = CHECKOUT.parent / "shared/data/airflow/constraints-3.3.1-py3.12.txt"
needs_published = pytest.mark.skipif(not PUBLISHED.exists(), reason=f"needs ../shared/data/airflow/{PUBLISHED.name}")


def excerpt(airflow_version):
    return Path(__file__).with_name("constraints") / f"airflow-{airflow_version}.txt"


def read(file=CHECKOUT / "requirements.txt"):
    lines = (line.partition("#")[0].strip() for line in file.read_text().splitlines())
    return [Requirement(line) for line in lines if line]


def write_oldest(file):
    """Write constraints that pin each requirement to its lower bound."""
    bounds = {each.name: [spec.version for spec in each.specifier if spec.operator == ">="] for each in read()}
    assert all(bounds.values()), f"each requirement needs a lower bound: {bounds}"
    file.write_text("".join(f"{name}=={version}\n" for name, (version,) in bounds.items()))
    return file
