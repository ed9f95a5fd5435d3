"""Rows of people's names and times, for a terminal or a spreadsheet."""

import csv
from collections.abc import Iterable, Sequence
from datetime import datetime, tzinfo
from typing import TextIO

Rows = Iterable[Sequence[object]]


def iso_time(seconds: float, zone: tzinfo | None = None) -> str:
    """With no zone, in this machine's."""
    return datetime.fromtimestamp(seconds).astimezone(zone).isoformat(timespec="seconds")


def print_table(titles: Sequence[str], rows: Rows) -> None:
    """Plain lines, since a Rich table wraps names, reads them as markup and is slow for thousands."""
    from rich.cells import cell_len, set_cell_size

    lines = [list(map(_text, row)) for row in (titles, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(set_cell_size, line, widths)).rstrip())


def write_csv(stream: TextIO, titles: Sequence[str], rows: Rows) -> None:
    """An apostrophe keeps a spreadsheet from running a name as a formula."""
    writer = csv.writer(stream, quoting=csv.QUOTE_ALL, lineterminator="\n")
    for row in (titles, *rows):
        writer.writerow("'" * cell.startswith(tuple("=+-@\t\r")) + cell for cell in map(_text, row))


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else str(value)
