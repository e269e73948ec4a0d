"""Print a report's table in the terminal."""

from collections.abc import Collection

from rich import box, table
from rich.console import Console
from rich.text import Text

from nightrig.reports.exhibits import Table


def print_table(exhibit: Table, left: Collection[str]) -> None:
    """Print the table, with the columns named in `left` aligned to the left and the others to the right."""
    shown = table.Table(title=exhibit.title, title_justify="left", box=box.SIMPLE_HEAD, collapse_padding=True)
    for column in exhibit.columns:
        shown.add_column(column, justify="left" if column in left else "right", overflow="fold")
    for row in exhibit.rows:
        shown.add_row(*(Text(str(cell)) for cell in row))
    console = Console()
    if not console.is_terminal:
        console.width = 160
    console.print(shown)
