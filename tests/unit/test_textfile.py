import codecs

import pytest

from nightrig import textfile
from nightrig.errors import SetupError

TEXTS = ["", "a", "café\r\n", "a,1\n²,1\né,1\n€°µ,1\n", "→✓ 日本", '<?xml encoding="koi8-r"?>é']


def read(tmp_path, content, **options):
    (tmp_path / "file").write_bytes(content)
    return textfile.read(tmp_path / "file", 1000, **options)


@pytest.mark.parametrize("text", TEXTS)
def test_unicode_is_read_exactly(tmp_path, text):
    big_endian = codecs.BOM_UTF16_BE + text.encode("utf-16-be")
    for content in (text.encode(), text.encode("utf-8-sig"), text.encode("utf-16"), big_endian):
        assert read(tmp_path, content) == text
        assert read(tmp_path, content, allow_cp1252=True) == text


@pytest.mark.parametrize("text", ["café", "café!"])
def test_windows_1252_is_read_only_where_it_is_allowed(tmp_path, text):
    assert read(tmp_path, text.encode("cp1252"), allow_cp1252=True) == text
    with pytest.raises(SetupError, match="not a text file in UTF-8"):
        read(tmp_path, text.encode("cp1252"))


@pytest.mark.parametrize("allow_cp1252", [False, True])
@pytest.mark.parametrize("content", [b"PK\x03\x04\x00\x00", b"a\x81", b"\xff\xfea\x00b", "text".encode("utf-16-le")])
def test_other_bytes_are_refused(tmp_path, content, allow_cp1252):
    with pytest.raises(SetupError, match="not a text file"):
        read(tmp_path, content, allow_cp1252=allow_cp1252)
