"""Which models a gallery uses, and its snapshots of them, which outlive an upgrade of the package."""

import json
import logging
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from ...engines.errors import PalmEdgeError
from ...engines.files import digest, draft_of
from ..model.files import BUNDLED, ModelFiles
from .index import Index
from .records import Head, ModelSnapshot, Palm, Person
from .storage.store import RecordStore

log = logging.getLogger(__name__)

DEFAULT_MODEL = "bpfnet"
SNAPSHOT_SUFFIXES = (".json", ".npz", ".onnx")
DERIVED_GRAPHS = "*.*.onnx"


@cache
def bundled_model(model_id: str) -> ModelFiles | None:
    """By id, since a release may give a name to new weights."""
    for description in sorted(BUNDLED.glob("*/model.json")):
        if json.loads(description.read_bytes())["id"] == model_id:
            return ModelFiles.find(description.parent)
    return None


@cache
def latest_successor(model_id: str) -> str:
    files = bundled_model(model_id)
    if files is None or files.successor is None:
        return model_id
    return latest_successor(ModelFiles.find(BUNDLED / files.successor).model_id)


def bundled_name(head: Head, model_id: str) -> str | None:
    """None if the gallery's own snapshot has to be used."""
    files, snapshot = bundled_model(model_id), head.snapshots.get(model_id)
    return files.folder.name if files and not (snapshot and snapshot.is_custom) else None


def target_model(head: Head) -> str | None:
    """The id of the model that new enrolments use, and that older palms move to."""
    # A successor would come without the thresholds that a site has fitted for itself.
    if head.model_id is None or head.is_model_pinned or not bundled_name(head, head.model_id):
        return head.model_id
    return latest_successor(head.model_id)


def models_in_use(index: Index) -> dict[str, bool]:
    """By id, the target first: True if the gallery holds palms of that model."""
    target = target_model(index.head)
    return ({target: False} if target else {}) | dict.fromkeys(index.palms_by_model, True)


def left_to_move(index: Index) -> list[tuple[Person, Palm]]:
    """The palms that are still on an older model, by name."""
    target, people = target_model(index.head), sorted(index.people(), key=lambda person: person.name)
    return [(person, palm) for person in people for palm in person.palm_records if palm.model_id != target]


def require_model(index: Index, model_id: str) -> None:
    if (known := models_in_use(index)) and model_id not in known:
        raise PalmEdgeError(
            f"this gallery uses model {' and '.join(known)}, whose templates cannot be compared with those "
            f"of model {model_id}; start again without --model to use the gallery's own, "
            "or move it to this one with `palm-edge gallery model MODEL`"
        )


def require_loadable(head: Head, model_id: str) -> None:
    if model_id not in head.snapshots and not bundled_model(model_id):
        raise PalmEdgeError(
            f"some palms were made by another model, {model_id}, of which the gallery has no copy; "
            "give it that model's folder first, with `palm-edge gallery model FOLDER`"
        )


def take_snapshot(store: RecordStore, model_id: str, folder: Path) -> ModelSnapshot:
    """A folder's other files, such as pictures or checkpoints, stay out."""
    files = {}
    for path in sorted(folder.iterdir()):
        if path.suffix in SNAPSHOT_SUFFIXES and not path.match(DERIVED_GRAPHS) and path.is_file():
            content = path.read_bytes()
            files[path.name] = [store.put(content), digest(content)]
    bundled = bundled_model(model_id)
    return ModelSnapshot(files, not bundled or ModelFiles.find(folder).thresholds != bundled.thresholds)


def unpack_snapshot(store: RecordStore, snapshot: ModelSnapshot) -> Path:
    """A folder that holds exactly the snapshot's files; it is checked against the gallery at every call."""
    digests = {name: kept for name, (_, kept) in snapshot.files.items()}
    folder = user_cache_path("palm-edge") / "model-snapshots" / digest(json.dumps(digests).encode())[:16]
    for name, (reference, kept) in snapshot.files.items():
        path = folder / name
        if path.exists():
            if digest(path.read_bytes()) == kept:
                continue
            log.warning("%s was altered; putting back the gallery's copy", path)
        with draft_of(path) as draft:
            draft.write_bytes(store.get(reference))
    for path in folder.iterdir():
        if path.name not in digests and path.is_file():
            log.warning("%s is no part of the gallery's model; deleting it", path)
            path.unlink(missing_ok=True)
    return folder
