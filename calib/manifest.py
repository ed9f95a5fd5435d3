"""A data set as a CSV file: one sample a row, with paths relative to the file."""

import csv
import io
import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ..engines.errors import PalmEdgeError
from ..runtime.geometry import Box

BOX_COLUMNS = ("x", "y", "size", "angle")
IR_BOX_COLUMNS = tuple(f"ir_{name}" for name in BOX_COLUMNS)
USUAL_COLUMNS = ("palm", "session", "kind", "rgb", "ir", *BOX_COLUMNS)
POINT_COUNTS = {"corners": 4, "landmarks": 21}
COLUMNS = (*USUAL_COLUMNS, "person", *IR_BOX_COLUMNS, "mask", "label", *POINT_COUNTS)
KINDS = ("frame", "roi")
LABELS = ("palm", "back", "glove", "other_hand", "no_hand")
DELIMITERS = ",;\t|"
MAX_TITLE_LINES = 20
MAX_FILE_BYTES = 256 * 2**20
FORMULA_STARTS = ("=", "+", "-", "@")


@dataclass(frozen=True)
class Sample:
    """`palm` is empty for a picture with no palm, or with a palm whose owner is unknown.

    `mask` is the hand's silhouette in the colour frame. `corners` are those of the skin that a crop
    should hold, and `landmarks` the usual 21, each point as x + iy.
    """

    palm: str
    session: str
    kind: str
    rgb: Path
    ir: Path | None = None
    box: Box | None = None
    person: str | None = None
    ir_box: Box | None = None
    mask: Path | None = None
    label: str = ""
    corners: tuple[complex, ...] = ()
    landmarks: tuple[complex, ...] = ()

    @property
    def shows(self) -> str:
        """One of LABELS. Where none is given, a box that is nobody's palm marks the back of a hand."""
        return self.label or ("palm" if self.palm else "back" if self.box else "no_hand")


def read_manifest(path: str | Path) -> list[Sample]:
    path = Path(path)
    samples: list[Sample] = []
    first_rows: dict[Path, int] = {}
    for number, row in _rows(path):
        try:
            sample = _sample(row, path.parent)
            # A picture compared with itself would count as a perfect match.
            if first_rows.setdefault(sample.rgb, number) != number:
                raise ValueError(f"{row['rgb']!r} is in row {first_rows[sample.rgb]} too; remove one of them")
        except ValueError as error:
            raise PalmEdgeError(f"{path}, row {number}: {error}") from None
        samples.append(sample)
    if not samples:
        raise PalmEdgeError(f"{path} has no samples; add one row per picture below the header")
    return samples


def write_manifest(path: Path, samples: Iterable[Sample]) -> None:
    rows = [_row(sample, path.parent) for sample in samples]
    columns = [name for name in COLUMNS if name in USUAL_COLUMNS or any(row.get(name) for row in rows)]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row that holds anything, with its number as a spreadsheet shows it."""
    lines = _lines(path)
    start, delimiter, header = _header(lines, path)
    number = start + 1
    try:
        for number, cells in enumerate(csv.reader(lines[start + 1 :], delimiter=delimiter), start + 2):
            cells = [_cell_text(cell) for cell in cells]
            if any(cells[len(header) :]):
                raise PalmEdgeError(
                    f"{path}, row {number}: more cells than the header has; "
                    f"put quotes around a value that holds {delimiter!r}"
                )
            if any(cells):
                yield number, dict.fromkeys(COLUMNS, "") | dict(zip(header, cells, strict=False))
    except csv.Error as error:
        raise PalmEdgeError(f"{path}, row {number + 1}: {error}; look for an unclosed quote") from None


def _lines(path: Path) -> list[str]:
    if not path.is_file():
        raise PalmEdgeError(f"there is no manifest at {path}; check the path")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise PalmEdgeError(f"{path} is over {MAX_FILE_BYTES >> 20} MB; split it into several manifests")
    data = path.read_bytes()
    try:
        return io.StringIO(data.decode("utf-8-sig"), newline=None).readlines()
    except UnicodeDecodeError as error:
        row = data.count(b"\n", 0, error.start) + 1
        raise PalmEdgeError(f'{path}, row {row}: this is not UTF-8 text; save it as "CSV UTF-8"') from None


def _header(lines: list[str], path: Path) -> tuple[int, str, list[str]]:
    """The header's line index, delimiter and column names. A title may stand above it."""
    for index, line in enumerate(lines[:MAX_TITLE_LINES]):
        for delimiter in DELIMITERS:
            names = [name.strip().strip('"').strip().lower() for name in line.split(delimiter)]
            if "rgb" in names and ("palm" in names or "label" in names):
                for name in COLUMNS:
                    if names.count(name) > 1:
                        raise PalmEdgeError(
                            f"{path}, row {index + 1}: two columns are named {name}; remove one"
                        )
                return index, delimiter, names
    raise PalmEdgeError(
        f'{path} has no header with the columns palm and rgb; save it as "CSV UTF-8" with the first row '
        + ",".join(USUAL_COLUMNS)
    )


def _sample(row: dict[str, str], folder: Path) -> Sample:
    kind = row["kind"].lower() or "frame"
    if kind not in KINDS:
        raise ValueError(f"kind is {row['kind']!r}; write frame or roi")
    rgb, ir, mask = (_file(row, column, folder) for column in ("rgb", "ir", "mask"))
    if rgb is None:
        raise ValueError("rgb is empty; name a picture, or remove the row")
    box, ir_box = _box(row, BOX_COLUMNS), _box(row, IR_BOX_COLUMNS)
    session = row["session"].removesuffix(".0") or "1"  # spreadsheets give whole numbers a point
    # Beside a palm's name, a column called label may be the user's own, and mean anything.
    label = "" if row["palm"] else row["label"].lower()
    if label and label not in LABELS:
        raise ValueError(
            f"label is {row['label'][:40]!r}; name the palm, or write one of {', '.join(LABELS)}"
        )
    points = (_points(row[column], column) for column in POINT_COUNTS)
    return Sample(
        row["palm"], session, kind, rgb, ir, box, row["person"] or None, ir_box, mask, label, *points
    )


def _points(text: str, column: str) -> tuple[complex, ...]:
    numbers = [_number(word, column) for word in text.split()]
    if len(numbers) not in (0, 2 * POINT_COUNTS[column]):
        raise ValueError(
            f"{column} has {len(numbers)} numbers; give x and y of {POINT_COUNTS[column]} points"
        )
    return tuple(map(complex, numbers[::2], numbers[1::2]))


def _file(row: dict[str, str], column: str, folder: Path) -> Path | None:
    if not row[column]:
        return None
    path = folder / row[column].replace("\\", "/")
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        raise ValueError(
            f"{column} is {row[column][:200]!r}, which is no file; paths start at the manifest's folder"
        )
    return path


def _box(row: dict[str, str], columns: tuple[str, ...]) -> Box | None:
    if not any(row[column] for column in columns):
        return None
    if not all(row[column] for column in columns):
        raise ValueError(f"the box is incomplete; fill all of {', '.join(columns)} or none")
    box = Box(*(_number(row[column], column) for column in columns))
    if box.size <= 0:
        raise ValueError(f"{columns[2]} is {row[columns[2]]!r}; give the palm's side in pixels")
    return box


def _number(text: str, column: str) -> float:
    whole, comma, fraction = text.partition(",")
    if comma and len(fraction) == 3 and len(whole) <= 2 and whole != "0" and fraction.isdigit():
        raise ValueError(
            f"{column} is {text!r}, which reads two ways; write {whole}{fraction} or {whole}.{fraction}"
        )
    try:
        number = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"{column} is {text[:40]!r}; write a plain number such as 1024.5")
    return number


def _row(sample: Sample, folder: Path) -> dict[str, str]:
    texts = {
        "palm": sample.palm,
        "session": sample.session,
        "kind": sample.kind,
        "person": sample.person or "",
        "label": sample.label,
    }
    for column, points in zip(POINT_COUNTS, (sample.corners, sample.landmarks), strict=True):
        texts[column] = " ".join(f"{point.real:.2f} {point.imag:.2f}" for point in points)
    for column, path in (("rgb", sample.rgb), ("ir", sample.ir), ("mask", sample.mask)):
        texts[column] = (
            Path(os.path.relpath(path.parent.resolve(), folder.resolve()), path.name).as_posix()
            if path
            else ""
        )
    # The apostrophe keeps a spreadsheet from running the text as a formula.
    row = {column: "'" + text if _is_formula(text) else text for column, text in texts.items()}
    for columns, box in ((BOX_COLUMNS, sample.box), (IR_BOX_COLUMNS, sample.ir_box)):
        if box:
            row |= zip(
                columns, (f"{value:.2f}" for value in (box.x, box.y, box.size, box.angle)), strict=True
            )
    return row


def _is_formula(text: str) -> bool:
    return text.lstrip("'").startswith(FORMULA_STARTS)


def _cell_text(cell: str) -> str:
    text = cell.strip()
    return text.removeprefix("'") if _is_formula(text) else text
