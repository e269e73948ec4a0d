"""The sandbox does not import the search, so this keeps its Python image in step with what the workers need."""

from nightrig.sandbox.images import base
from nightrig.search import packing


def test_the_python_image_has_the_name_and_the_packages_that_a_search_expects():
    assert base.python_image().names == (packing.STOCK_IMAGE,)
    installed = {pin.partition("==")[0] for pin in base.python_environment().wheels}
    assert installed >= {*packing.NUMERICAL, *packing.TOOLS}
