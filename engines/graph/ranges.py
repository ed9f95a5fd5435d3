"""A graph's INT8 ranges: `<graph>.int8.json`, valid only for the very graph that they were fitted on."""

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path

from ..errors import PalmEdgeError
from ..files import digest, write_atomically


@dataclass(frozen=True)
class Ranges:
    """`layers` run in INT8. `peaks` are by activation. `drift` is what each candidate layer alone costs."""

    layers: list[str]
    peaks: dict[str, float]
    drift: dict[str, float]
    samples: int

    def save(self, graph: Path) -> None:
        record = {"graph_sha256": digest(graph.read_bytes()), **asdict(self)}
        write_atomically(ranges_path(graph), json.dumps(record, indent=1).encode() + b"\n")

    @classmethod
    def load(cls, graph: Path) -> "Ranges":
        path = ranges_path(graph)
        cure = "fit them with `palm-edge calibrate int8`"
        if not path.is_file():
            raise PalmEdgeError(f"{graph} has no INT8 ranges; {cure}")
        try:
            record = json.loads(path.read_bytes())
            fitted_on = record.pop("graph_sha256")
            ranges = cls(**record)
            if not set(ranges.layers) or not all(0 <= peak < math.inf for peak in ranges.peaks.values()):
                raise ValueError
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            raise PalmEdgeError(f"the INT8 ranges in {path} are damaged; {cure}") from None
        if fitted_on != digest(graph.read_bytes()):
            raise PalmEdgeError(f"the INT8 ranges in {path} belong to another graph; {cure}")
        return ranges


def has_ranges(graph: Path) -> bool:
    try:
        return bool(Ranges.load(graph))
    except PalmEdgeError:
        return False


def ranges_path(graph: Path) -> Path:
    return graph.with_suffix(".int8.json")
