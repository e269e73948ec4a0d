import pytest

from nightrig.errors import SetupError
from nightrig.operators import resources


def test_only_also_watch_takes_a_field_selector():
    reference = "events?type=Warning,involvedObject.kind!=Pod"
    resources.validate_references(reference, "also_watch")
    assert resources.kind_names(reference) == ["events"]
    with pytest.raises(SetupError, match="names no object"):
        resources.validate_references(reference)
