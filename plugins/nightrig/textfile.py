"""Read a text file that a user saved, whichever editor or shell wrote it."""

import codecs
import os
from pathlib import Path

from nightrig.errors import SetupError


def read(path: Path, max_bytes: int, *, allow_cp1252: bool = False) -> str:
    """Return the text of a file in UTF-8, or in UTF-16 with a byte order mark.

    `allow_cp1252` also accepts Windows-1252, which Excel writes. Almost any bytes are valid in it, so leave it off
    where a misread character would do harm, as in a manifest.
    """
    # It tries the encodings in order. Libraries that guess by statistics misread some valid UTF-8.
    from bs4.dammit import UnicodeDammit

    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise SetupError(f"{path}: cannot read it ({os.strerror(error.errno or 0)}). Check the path.") from None
    if len(content) > max_bytes:
        raise SetupError(f"{path}: larger than the limit of {max_bytes / 2**20:g} MiB. Split it or make it smaller.")
    if content in (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return ""  # UnicodeDammit takes an empty text for a failure.
    encodings = ["utf-8", "cp1252"] if allow_cp1252 else ["utf-8"]
    decoded = UnicodeDammit(content, user_encodings=encodings)
    text = decoded.unicode_markup or ""
    is_allowed = decoded.original_encoding in (*encodings, "utf-16le", "utf-16be")
    if not is_allowed or decoded.contains_replacement_characters or "\0" in text:
        raise SetupError(f"{path}: not a text file in UTF-8. Unpack it, or save it as UTF-8.")
    return text
