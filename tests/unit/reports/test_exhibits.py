import pytest
from pydantic import ValidationError

from nightrig.reports import html
from nightrig.reports.exhibits import Link, Mark, Plot, Series, Table
from tests.support.service import browser

# For each plot, the boxes of the labels that are shown.
LABELS = """() => [...document.querySelectorAll(".chart")].map(chart => [...chart.querySelectorAll("text")]
    .map(text => text.getBoundingClientRect().toJSON()).filter(box => box.width))"""


@pytest.mark.parametrize(
    "href", ["javascript:alert(1)", "//example.invalid", "/\\example.invalid", "https://a.invalid"]
)
def test_a_link_cannot_run_a_script_or_lead_to_another_site(href):
    with pytest.raises(ValidationError):
        Link(text="a", description="b", href=href)


@pytest.mark.slow
def test_labels_keep_their_size_and_stay_apart_and_in_view_at_any_width():
    exhibits = [
        Plot(
            title="A plot",
            x_label="Load: GPU demand that has arrived, % of the cluster",
            y_label="GPUs allocated, %",
            series=[Series(name="a", x=[0, end], y=[0, end])],
            marks=[Mark(x=end, label="the second round starts")],
        )
        for end in (0.0017, 1, 131, 950_000)
    ]
    exhibits.append(Table(title="t" * 80, columns=["Name", *"abcdef"], rows=[["a", *["x" * 60] * 6]]))
    with browser.page(browser.find()) as page:
        page.set_content(html.render("page.html", title="Plots", subtitle="", exhibits=exhibits))
        for width in (360, 700, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            plots = page.evaluate(LABELS)
            assert len(plots) == 4
            for boxes in plots:
                assert all(box["height"] >= 12 and box["left"] >= 0 and box["right"] <= width for box in boxes)
                assert not [(a, b) for index, a in enumerate(boxes) for b in boxes[:index] if _overlap(a, b)]


def _overlap(a, b):
    return a["left"] < b["right"] and b["left"] < a["right"] and a["top"] < b["bottom"] and b["top"] < a["bottom"]
