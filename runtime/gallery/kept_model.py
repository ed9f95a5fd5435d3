"""The gallery's own copy of its model, which outlives an upgrade of the bundled weights."""

import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from platformdirs import user_cache_path

from ...engines.errors import PalmEdgeError
from ...engines.files import digest
from ..model.files import BUNDLED, ModelFiles
from .edit import Edit
from .files import draft_of
from .index import Head
from .vault import Vault

log = logging.getLogger(__name__)

DEFAULT_MODEL = "bpfnet"
KEPT_SUFFIXES = (".json", ".npz", ".onnx")
DERIVED_GRAPHS = "*.*.onnx"


def keep_model(edit: Edit, folder: Path) -> None:
    """Replaces the copy kept so far. A folder's other files, such as pictures or checkpoints, stay out."""
    edit.vault.erase(reference for reference, _ in edit.head.model_files.values())
    files: dict[str, Sequence[str]] = {}
    for path in sorted(folder.iterdir()):
        if path.suffix in KEPT_SUFFIXES and not path.match(DERIVED_GRAPHS) and path.is_file():
            content = path.read_bytes()
            files[path.name] = [edit.vault.put(content), digest(content)]
    bundled_name = folder.name if folder.resolve().parent == BUNDLED.resolve() else None
    edit.head = replace(edit.head, bundled_name=bundled_name, model_files=files)


def bundled_model(head: Head) -> str | None:
    """The bundled model's name while it still fits, since it may have gained a better detector."""
    if not head.model_files:
        return DEFAULT_MODEL
    if head.bundled_name:
        with suppress(PalmEdgeError):
            if ModelFiles.find(head.bundled_name).model_id == head.model_id:
                return head.bundled_name
    return None


def unpack_model(vault: Vault, head: Head) -> Path:
    """A folder that holds exactly the kept files; it is checked against the gallery at every call."""
    digests = {name: kept for name, (_, kept) in head.model_files.items()}
    folder = user_cache_path("palm-edge") / "kept-models" / digest(json.dumps(digests).encode())[:16]
    for name, (reference, kept) in head.model_files.items():
        path = folder / name
        if path.exists():
            if digest(path.read_bytes()) == kept:
                continue
            log.warning("%s was altered; putting back the gallery's copy", path)
        with draft_of(path) as draft:
            draft.write_bytes(vault.get(reference))
    for path in folder.iterdir():
        if path.name not in digests and path.is_file():
            log.warning("%s is no part of the gallery's model; deleting it", path)
            path.unlink(missing_ok=True)
    return folder
