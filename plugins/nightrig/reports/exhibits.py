"""Tables, plots, text and links for a report. They are plain data, so they fit in XCom and in a run record."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, FiniteFloat

_SHORT_NAME = 20  # A longer one would cover most of a narrow page.


class Table(BaseModel):
    """Rows under column headings. `highlight` is the index of a row to emphasise."""

    type: Literal["table"] = "table"
    title: str
    columns: list[str]
    rows: list[list[str | int | FiniteFloat]]
    highlight: int | None = None
    note: str = ""

    def name_column(self) -> int | None:
        """Return the column to keep in view while the table scrolls: the first with only text, if that is short."""
        for index, cells in enumerate(zip(*self.rows, strict=False)):
            if all(isinstance(cell, str) for cell in cells):
                return index if all(len(str(cell)) <= _SHORT_NAME for cell in cells) else None
        return None


class Series(BaseModel):
    """Points of one colour. `low` and `high`, if given, shade a band around them."""

    name: str
    x: list[FiniteFloat]
    y: list[FiniteFloat]
    low: list[FiniteFloat] = []
    high: list[FiniteFloat] = []
    style: Literal["line", "points"] = "line"


class Mark(BaseModel):
    """A labelled vertical line."""

    x: FiniteFloat
    label: str


class Plot(BaseModel):
    type: Literal["plot"] = "plot"
    title: str
    x_label: str
    y_label: str
    series: list[Series]
    marks: list[Mark] = []
    note: str = ""


class Text(BaseModel):
    """A paragraph or, with `verbatim`, a block such as a log."""

    type: Literal["text"] = "text"
    title: str
    text: str
    verbatim: bool = False


class Link(BaseModel):
    text: str
    description: str
    href: str = Field(pattern=r"^(\./|/[^/\\\s]|file:///)")  # Never a script or another site.


class Links(BaseModel):
    """Links to files: beside the page, on its server or on this machine."""

    type: Literal["links"] = "links"
    title: str
    links: list[Link]
    note: str = ""


Exhibit = Annotated[Table | Plot | Text | Links, Field(discriminator="type")]


@dataclass(frozen=True)
class Passed:
    """What a verify function found. `output`, if given, goes to XCom in place of the verified object."""

    summary: str
    exhibits: Sequence[Exhibit] = ()
    output: Any = None
