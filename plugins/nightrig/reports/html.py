"""Self-contained pages: no script, nothing loaded from outside, and every value escaped."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from nightrig.reports import plot
from nightrig.reports.exhibits import Exhibit


def render_page(title: str, subtitle: str, exhibits: Sequence[Exhibit]) -> str:
    """A page of nothing but exhibits."""
    return render("page.html", title=title, subtitle=subtitle, exhibits=exhibits)


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["lay_out"] = plot.lay_out
    return environment
