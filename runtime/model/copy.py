"""Copies a model to a folder of its own, where engines and INT8 ranges can be added to it."""

from dataclasses import replace
from pathlib import Path

from ...engines.errors import PalmEdgeError
from ...engines.files import write_atomically
from ...engines.graph.ranges import ranges_path
from ...engines.parity import probes_path
from .files import DESCRIPTION, ModelFiles, write_facts


def default_folder(model: str, files: ModelFiles) -> Path:
    """A model named by its folder is worked on in place. The installed package is never written to."""
    return files.folder if Path(model).resolve() == files.folder.resolve() else Path("exports", model)


def check_destination(files: ModelFiles, out: Path) -> None:
    if (out / DESCRIPTION).exists() and ModelFiles.find(out).model_id != files.model_id:
        raise PalmEdgeError(
            f"{out} holds another model, which a gallery may need; name a new folder with --out"
        )
    if out.exists() and not out.is_dir():
        raise PalmEdgeError(f"{out} is a file; name a folder with --out")


def copy_model(files: ModelFiles, out: Path, keep_ranges: bool = False) -> ModelFiles:
    """Thresholds that `out` already has stay. With `keep_ranges`, so do an unchanged graph's INT8 ranges."""
    files.verify()
    if out.resolve() == files.folder.resolve():
        return files
    check_destination(files, out)
    out.mkdir(parents=True, exist_ok=True)
    sources = []
    for graph in files.graphs.values():
        copy = out / graph.name
        fitted = ranges_path(copy).exists() and copy.exists() and copy.read_bytes() == graph.read_bytes()
        sources += [graph, probes_path(graph), *([] if keep_ranges and fitted else [ranges_path(graph)])]
    for source in sources:
        if source.exists():
            write_atomically(out / source.name, source.read_bytes())
    if (out / DESCRIPTION).exists() and (there := ModelFiles.find(out)).thresholds:
        files = replace(files, spec=there.spec, thresholds=files.thresholds | there.thresholds)
    write_facts(replace(files, folder=out))
    return ModelFiles.find(out)
