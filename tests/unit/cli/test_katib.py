import pytest

from nightrig.cli import main


@pytest.mark.parametrize("text", ["__import__('os').getcwd()", "['a']", "{'a': 1}", "{" * 5000])
def test_annotations_are_never_evaluated(text, capsys):
    assert main(["katib", "--experiment-path", "x", "--namespace", "x", "--trial-pod-annotations", text]) == 2
    assert "not a dict of text values" in capsys.readouterr().err
