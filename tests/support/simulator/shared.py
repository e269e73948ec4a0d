"""The reference's results and traces, which are kept beside the checkout."""

import csv

import pytest

from tests.support.folders import SHARED_DATA

DATA = SHARED_DATA


def needs(*folders):
    absent = [folder for folder in folders if not (DATA / folder).is_dir()]
    return pytest.mark.skipif(bool(absent), reason=f"needs ../shared/data/{', '.join(absent)}")


def read_table(path):
    """A table in the published format: the header, and the cells by workload, policy and seed."""
    with path.open(newline="") as file:
        header, *rows = csv.reader(file)
    return header, {(row[0], row[1], int(row[3])): row for row in rows}
