"""A model on disk: a folder of ONNX graphs, and model.json with its id and thresholds."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from ...engines.errors import PalmEdgeError
from ...engines.files import write_atomically
from .thresholds import Tail

BUNDLED = Path(__file__).parents[1] / "bundled"
UNBUNDLED = ("bpfnet-paper", "lpcanet-paper")
FORMAT = 1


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

    @property
    def graphs(self) -> dict[str, Path]:
        """By name. Files such as embedder.fp16.onnx are made from these."""
        return {path.stem: path for path in sorted(self.folder.glob("*.onnx")) if "." not in path.stem}

    def require_trained(self) -> None:
        if self.untrained:
            raise PalmEdgeError(
                f"the {self.name} in {self.folder} has random weights, for building and timing only; "
                "train it, then export it with --weights"
            )

    @classmethod
    def find(cls, model: str | Path) -> "ModelFiles":
        """A bundled model's name, or a folder from `export-engine --weights`."""
        names = sorted(path.name for path in BUNDLED.iterdir())
        folder = BUNDLED / model if model in names else Path(model)
        try:
            facts = json.loads((folder / "model.json").read_bytes())
            if facts["format"] > FORMAT:
                raise PalmEdgeError(f"the model in {folder} comes from a newer palm-edge; upgrade to use it")
            thresholds = {kind: Tail(**tail) for kind, tail in facts["thresholds"].items()}
            frame = facts["frame"] and tuple(facts["frame"])
            rest = facts["name"], frame, facts["untrained"], facts.get("successor")
            return cls(folder, facts["id"], facts["own_rig"], thresholds, *rest)
        except (FileNotFoundError, NotADirectoryError):
            if model in UNBUNDLED:
                raise PalmEdgeError(
                    f"{model} comes with no weights; run `export-engine --model {model}` and give its folder"
                ) from None
            raise PalmEdgeError(
                f"there is no model {str(model)!r}; give {' or '.join(names)}, "
                "or a folder that `export-engine --weights` wrote"
            ) from None
        except (ValueError, KeyError, TypeError, AttributeError):
            raise PalmEdgeError(f"{folder / 'model.json'} is damaged; export the model again") from None


def write_facts(files: ModelFiles) -> None:
    facts = {"format": FORMAT, "id": files.model_id, **asdict(files)}
    del facts["folder"], facts["model_id"]
    write_atomically(files.folder / "model.json", f"{json.dumps(facts, indent=2)}\n".encode())
