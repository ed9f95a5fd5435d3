"""A model on disk: a folder of ONNX graphs, and model.json with its id, checksums, spec and thresholds."""

import json
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ...engines.errors import PalmEdgeError
from ...engines.files import digest, write_atomically
from .spec import FORMAT_1, Spec
from .thresholds import Tail, strictest

BUNDLED = Path(__file__).parent.parent / "bundled"
UNBUNDLED = ("bpfnet-paper", "lpcanet-paper")
DESCRIPTION = "model.json"
FORMAT = 2


@dataclass(frozen=True)
class ModelFiles:
    """`frame` is the detector's width and height in a model that shares its features with the embedder."""

    folder: Path
    model_id: str
    own_rig: bool
    thresholds: dict[str, Tail]
    name: str = "bpfnet"
    frame: tuple[int, int] | None = None
    untrained: bool = False
    successor: str | None = None
    """The bundled model that supersedes this one."""
    spec: Spec = field(default_factory=Spec)
    checksums: dict[str, str] | None = field(default=None, compare=False)
    """Each graph's SHA-256, by name. A folder of format 1 has none, unless its id is a bundled model's."""

    @property
    def has_refiner(self) -> bool:
        """True if its palms are cut as release 0.1 cut them. The bundled model finds and vets them."""
        return "refiner" in (self.checksums or self._on_disk())

    @property
    def graphs(self) -> dict[str, Path]:
        """Those that run, by name. Files such as embedder.fp16.onnx are made from these."""
        return {k: path for k, path in self._on_disk().items() if k != "detector" or not self.has_refiner}

    @cached_property
    def min_size(self) -> int:
        """In pixels across the palm."""
        has_lpcanet = "small" in self.graphs or self.name.startswith("lpcanet")
        return self.spec.layout.min_size if has_lpcanet else self.spec.layout.small_below

    def embedder_for(self, size: float) -> str:
        return "small" if size < self.spec.layout.small_below and "small" in self.graphs else "embedder"

    def _on_disk(self) -> dict[str, Path]:
        return {path.stem: path for path in sorted(self.folder.glob("*.onnx")) if "." not in path.stem}

    def digests(self) -> dict[str, str]:
        return {name: digest(path.read_bytes()) for name, path in self.graphs.items()}

    def verify(self) -> None:
        """A damaged graph can make everyone look alike, so only the very one that was exported may run."""
        found = self.digests()
        expected = found if self.checksums is None else self.checksums
        for name in sorted(found.keys() | expected.keys()):
            if found.get(name) != expected.get(name):
                fault = (
                    "is missing" if name not in found else f"is damaged or no part of model {self.model_id}"
                )
                raise PalmEdgeError(
                    f"{self.folder / name}.onnx {fault}; copy or export the model again, or reinstall it"
                )

    def require_trained(self) -> None:
        if self.untrained:
            raise PalmEdgeError(
                f"the {self.name} in {self.folder} has random weights, for building and timing only; "
                "train it, then export it with --weights"
            )

    @classmethod
    def find(cls, model: str | Path) -> "ModelFiles":
        """A bundled model's name, or a folder from `export-engine --weights`."""
        names = bundled_names()
        folder = BUNDLED / model if model in names else Path(model)
        try:
            return cls._described(folder, json.loads((folder / DESCRIPTION).read_bytes()))
        except (FileNotFoundError, NotADirectoryError):
            if model in UNBUNDLED:
                raise PalmEdgeError(
                    f"{model} comes with no weights; run `export-engine --model {model}` and give its folder"
                ) from None
            raise PalmEdgeError(
                f"there is no model {str(model)!r}; give {', '.join(names)}, "
                "or a folder that `export-engine --weights` wrote"
            ) from None
        except (ValueError, KeyError, TypeError, AttributeError):
            raise PalmEdgeError(f"{folder / DESCRIPTION} is damaged; export the model again") from None

    @classmethod
    def _described(cls, folder: Path, facts: dict[str, Any]) -> "ModelFiles":
        if facts["format"] > FORMAT:
            raise PalmEdgeError(f"the model in {folder} comes from a newer palm-edge; upgrade to use it")
        thresholds = {kind: Tail(**tail) for kind, tail in facts["thresholds"].items()}
        frame = facts["frame"] and tuple(facts["frame"])
        files = cls(
            folder, facts["id"], facts["own_rig"], thresholds, facts["name"], frame, facts["untrained"]
        )
        if facts["format"] == 1:
            return from_format_1(files)
        if facts.pop("checksum") != checksum_of(facts):
            raise ValueError
        spec = Spec.from_json(facts["spec"])
        return replace(files, successor=facts["successor"], spec=spec, checksums=facts["checksums"])


def bundled_names() -> list[str]:
    return sorted(path.parent.name for path in BUNDLED.glob(f"*/{DESCRIPTION}"))


def from_format_1(files: ModelFiles) -> ModelFiles:
    """A copy of a released model is held to the package's checksums, and to the stricter thresholds."""
    for name in bundled_names():
        if BUNDLED / name != files.folder and (own := ModelFiles.find(name)).model_id == files.model_id:
            thresholds = strictest([*files.thresholds.items(), *own.thresholds.items()])
            return replace(own, folder=files.folder, own_rig=files.own_rig, thresholds=thresholds)
    return replace(files, spec=FORMAT_1)


def checksum_of(facts: dict[str, Any]) -> str:
    return digest(json.dumps(facts, sort_keys=True).encode())


def write_facts(files: ModelFiles) -> None:
    """A model with no checksums yet gets those of its graphs as they are now."""
    facts = {"format": FORMAT, "id": files.model_id, **asdict(files)}
    del facts["folder"], facts["model_id"]
    facts["checksums"] = files.checksums or files.digests()
    facts["checksum"] = checksum_of(facts)
    write_atomically(files.folder / DESCRIPTION, f"{json.dumps(facts, indent=2)}\n".encode())
