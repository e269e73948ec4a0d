"""Under GitHub Actions, put a batch's results on the job's summary page."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from nightrig.reports import markdown
from nightrig.reports.record import Record

_MAX_BYTES = 2**20  # For all that one step writes. GitHub shows nothing of a larger summary.
_OUR_SHARE = _MAX_BYTES // 4  # The step may have more to say, or run us again.


def append(records: Sequence[Record]) -> None:
    """It never raises: the summary has no say in the verdict."""
    if not (name := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    try:
        with Path(name).open("ab") as file:
            text = markdown.render(records, min(_OUR_SHARE, _MAX_BYTES - os.fstat(file.fileno()).st_size))
            file.write(text)
        problem = "" if text else "it is at GitHub's limit of 1 MiB"
    except OSError as error:
        problem = error.strerror or str(error)
    if problem:
        print(f"warning: no job summary was written to {name}: {problem}.", file=sys.stderr)
