"""Reads a staff list as spreadsheets save it. Every cell stays text, so leading zeros stay too."""

import codecs
import csv
import difflib
import io
import logging
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from ...engines.errors import PalmEdgeError
from ..gallery.names import clean_groups, clean_name
from ..gallery.rules.dates import clean_moment

MAX_BYTES = 64 * 2**20
MAX_TITLE_LINES = 20
# By field: the headings that mean it, without spaces or punctuation.
HEADINGS = {
    "name": ("name", "fullname"),
    "ref": ("ref", "reference", "employeenumber", "employeeno", "employeeid", "staffnumber"),
    "card": ("card", "cardnumber", "cardno"),
    "groups": ("groups", "group"),
    "valid_from": ("from", "validfrom", "start", "startdate"),
    "valid_until": ("until", "validuntil", "validto", "to", "end", "enddate", "expires", "expiry"),
    "suspended": ("suspended",),
    "photos": ("photos", "photo"),
}
FIELDS = {heading: field for field, headings in HEADINGS.items() for heading in headings}
YES, NO = ("yes", "y", "true", "1", "x"), ("no", "n", "false", "0")
_NAMED_MONTHS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_LOCAL_DATE = re.compile(r"(\d{1,4})([./-])(\d\d?)\2(\d{1,4})(?:[T ]+(\d\d?):(\d\d)(?::\d\d)?)?", re.ASCII)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StaffRow:
    line: int
    name: str
    details: dict[str, Any]
    """The fields of the person's record that this row sets."""
    photos: list[Path]


def read_staff_file(path: Path) -> list[StaffRow]:
    text = _decode(path)
    skipped, delimiter = _find_headings(text)
    text = text.split("\n", skipped)[-1]
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    fields: list[str | None] = []
    rows = []
    try:
        for cells in reader:
            if not any(cells := [_unwrap(cell) for cell in cells]):
                continue
            if not fields:
                fields = _fields(cells)
            elif any(cells[len(fields) :]):
                raise PalmEdgeError(f"it has more cells than headings; put quotes round any {delimiter!r}")
            else:
                cells += [""] * (len(fields) - len(cells))
                values = {field: cell for field, cell in zip(fields, cells, strict=False) if field}
                rows.append(_row(reader.line_num + skipped, values, path.parent))
    except (PalmEdgeError, csv.Error) as error:
        raise PalmEdgeError(f"{path}, line {reader.line_num + skipped}: {error}") from None
    if not rows:
        raise PalmEdgeError(f"{path} lists nobody; it needs a line of headings, then a line per person")
    return rows


def _decode(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise PalmEdgeError(f"{path} cannot be read ({error.strerror}); check the path") from None
    if len(data) > MAX_BYTES or data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise PalmEdgeError(f"{path} is not a CSV file of up to {MAX_BYTES >> 20} MB; save the sheet as CSV")
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ("utf-16",) if is_utf16 else ("utf-8-sig", "cp1252"):
        try:
            return data.decode(encoding).replace("\r\n", "\n").replace("\r", "\n")
        except UnicodeDecodeError:
            continue
    raise PalmEdgeError(f"{path} is in an unknown encoding; save it as CSV UTF-8")


def _find_headings(text: str) -> tuple[int, str]:
    """How many lines, such as a title or Excel's `sep=;`, stand above the headings; and the delimiter."""
    lines = text.split("\n", MAX_TITLE_LINES + 1)[: MAX_TITLE_LINES + 1]
    fields = [{FIELDS.get(_key(cell)) for cell in re.split("[,;\t]", line)} - {None} for line in lines]
    best = max(range(len(lines)), key=lambda number: len(fields[number]) * ("name" in fields[number]))
    return best, max(",;\t", key=lines[best].count)


def _key(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())


def _unwrap(cell: str) -> str:
    """Spreadsheets keep digits as text by writing ="007" or '007."""
    cell = cell.strip()
    found = re.fullmatch(r'="(.*)"|\'(\d+)', cell)
    return (found[1] or found[2] or "") if found else cell


def _fields(headings: list[str]) -> list[str | None]:
    keys = list(map(_key, headings))
    fields = [FIELDS.get(key) for key in keys]
    for heading, key, field in zip(headings, keys, fields, strict=True):
        if field and fields.count(field) > 1:
            raise PalmEdgeError(f"two columns mean {HEADINGS[field][0]!r}; keep one")
        # A misspelt `until` must not leave a visitor valid for ever.
        if (
            not field
            and (near := difflib.get_close_matches(key, FIELDS, 1, 0.8))
            and FIELDS[near[0]] not in fields
        ):
            raise PalmEdgeError(
                f"the heading {heading!r} is not known; write {near[0]!r}, or take the column out"
            )
    if "name" not in fields:
        raise PalmEdgeError("no column is headed `name`; put a line of headings above the people")
    if unused := [heading for heading, field in zip(headings, fields, strict=True) if heading and not field]:
        log.warning("these columns are not used: %s", ", ".join(map(repr, unused)))
    return fields


def _row(line: int, cells: dict[str, str], folder: Path) -> StaffRow:
    """An empty cell never gives a right: it clears groups and a card, and leaves every limit as it is."""
    details: dict[str, Any] = {}
    for field, cell in cells.items():
        if field == "groups":
            details[field] = clean_groups(_items(cell, ";,|\n"))
        elif field in ("ref", "card") and re.fullmatch(r"\d[.,]?\d*E\+\d+", cell):
            raise PalmEdgeError(
                f"the spreadsheet has rounded {cell}; format that column as text and fill it again"
            )
        elif field == "card" or (field == "ref" and cell):
            details[field] = cell or None
        elif field in ("valid_from", "valid_until") and cell:
            details[field] = None if cell.casefold() == "none" else _moment(cell)
        elif field == "suspended" and cell:
            if cell.casefold() not in (*YES, *NO):
                raise PalmEdgeError(f"suspended is {cell!r}; write yes or no")
            details[field] = cell.casefold() in YES
    photos = [folder / item.replace("\\", "/") for item in _items(cells.get("photos", ""), ";|\n")]
    return StaffRow(line, clean_name(cells["name"]), details, photos)


def _items(cell: str, separators: str) -> list[str]:
    return [item.strip() for item in re.split(f"[{separators}]", cell) if item.strip()]


def _moment(cell: str) -> str:
    for form in _NAMED_MONTHS:
        with suppress(ValueError):
            cell = datetime.strptime(re.sub("[ ,-]+", " ", cell), form).date().isoformat()
    if not (found := _LOCAL_DATE.fullmatch(cell)):
        return clean_moment(cell)
    first, separator, second, third, hour, minute = found.groups()
    if len(first) == 4:
        year, month, day = int(first), int(second), int(third)
    else:
        year, month, day = int(third), int(second), int(first)
        if len(third) < 4 or (separator != "." and day != month and max(day, month) <= 12):
            raise PalmEdgeError(f"the date {cell} can be read in two ways; write it as 2030-01-31")
        if month > 12:
            month, day = day, month
    return clean_moment(f"{year}-{month:02}-{day:02}" + (f"T{int(hour):02}:{minute}" if hour else ""))
