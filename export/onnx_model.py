"""A checkpoint as a model folder: one simplified ONNX graph per part, each checked against PyTorch."""

import hashlib
import json
import logging
import warnings
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import onnxsim
import torch
from torch import nn

from ..engines.cpu.runner import CpuEngine
from ..engines.errors import PalmEdgeError
from ..engines.graph.roi_align import OPSET, attach_standard_form
from ..models.checkpoint import Checkpoint, digest
from ..models.presets import PRESETS
from ..runtime.model.files import ModelFiles, write_facts
from ..runtime.model.spec import FORMAT_1, Spec
from .examples import Inputs, example_inputs

# A network that gives fewer has the first of them.
OUTPUTS = {
    "detector": ["box", "score", "disparity", "features"],
    "aligner": ["points", "kind"],
    "refiner": ["correction", "kind", "stretch"],
    "embedder": ["descriptor", "print_code", "vein_code", "skin", "infrared"],
    "small": ["descriptor", "print_code", "vein_code", "skin", "infrared"],
}
FORMAT_1_RECIPE = "ternary 24x24 line codes, 1"
TOLERANCE = 5e-3
LARGE_MATRIX = 100_000


def to_onnx(network: nn.Module, inputs: Inputs, outputs: list[str]) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    arguments = tuple(map(torch.from_numpy, inputs.values()))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            network.eval(),
            arguments,
            input_names=list(inputs),
            output_names=outputs[: len(network(*arguments))],
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    for index, node in enumerate(model.graph.node):
        notes = {entry.key: entry.value for entry in node.metadata_props}
        # Precision rules go by module path. The other notes are stack traces, with this machine's paths.
        modules = notes.get("namespace", "").split("/")[1:-1]
        node.name = f"{modules[-1].split(':')[0] if modules else ''}/{node.op_type}_{index}"
        del node.metadata_props[:]
    simplified, _ = onnxsim.simplify(model)
    graph = simplified.graph
    for item in (graph, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        del item.metadata_props[:]
    store_matrices_in_halves(graph)
    return attach_standard_form(simplified)


def store_matrices_in_halves(graph: onnx.GraphProto) -> None:
    """The large matrices are most of the file. They widen again when it loads."""
    for tensor in graph.initializer:
        values = onnx.numpy_helper.to_array(tensor)
        if values.ndim == 2 and values.size > LARGE_MATRIX:
            name, stored = tensor.name, f"{tensor.name}/stored"
            tensor.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), stored))
            graph.node.insert(
                0, onnx.helper.make_node("Cast", [stored], [name], stored, to=onnx.TensorProto.FLOAT)
            )


def check_against_pytorch(graph: Path, network: nn.Module, examples: list[Inputs]) -> None:
    engine = CpuEngine(graph)
    for inputs in examples:
        with torch.no_grad():
            expected = network(*map(torch.from_numpy, inputs.values()))
        for (name, found), wanted in zip(engine.run(inputs).items(), expected, strict=True):
            # Behind the best, the detector's candidates may tie, and then come in any order.
            kept = np.s_[:, :1] if found.ndim == 3 and graph.stem == "detector" else np.s_[:]
            if not np.allclose(found[kept], wanted.numpy()[kept], TOLERANCE, TOLERANCE):
                raise PalmEdgeError(
                    f"the exported {graph.stem} differs from PyTorch in `{name}`; "
                    "train again if the run diverged, or else report your torch and onnx versions"
                )


def spec_of(checkpoint: Checkpoint) -> Spec:
    return FORMAT_1 if checkpoint.design.shares_features or "refiner" in checkpoint.parts else Spec()


def model_id(checkpoint: Checkpoint) -> str:
    """Templates compare only under the same layout, and the same weights in all that describes a palm."""
    finders = () if checkpoint.design.shares_features else ("detector.", "aligner.", "refiner.")
    weights = {name: t for name, t in checkpoint.parts.state_dict().items() if not name.startswith(finders)}
    spec = spec_of(checkpoint)
    recipe = FORMAT_1_RECIPE if spec is FORMAT_1 else json.dumps(asdict(spec.layout))
    return hashlib.sha256((recipe + digest(weights)).encode()).hexdigest()[:16]


def export_checkpoint(weights: Path, out: Path, model: str | None = None) -> Path:
    checkpoint = Checkpoint.load(weights)
    return export(checkpoint.as_model(model or checkpoint.design.model), out)


def export_untrained(model: str, out: Path) -> Path:
    torch.manual_seed(0)
    return export(Checkpoint.untrained(PRESETS[model]), out, untrained=True)


def export(checkpoint: Checkpoint, out: Path, untrained: bool = False) -> Path:
    """Nothing in `out` changes unless every graph passes. Thresholds are fitted afterwards."""
    design, identity, spec = checkpoint.design, model_id(checkpoint), spec_of(checkpoint)
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=out) as drafts:
        for part, examples in example_inputs(checkpoint, spec.layout).items():
            graph, network = Path(drafts, f"{part}.onnx"), checkpoint.parts[part]
            onnx.save(to_onnx(network, examples[0], OUTPUTS[part]), graph)
            check_against_pytorch(graph, network, examples)
        for part in OUTPUTS.keys() - checkpoint.parts.keys():
            (out / f"{part}.onnx").unlink(missing_ok=True)
        for graph in Path(drafts).iterdir():
            graph.replace(out / graph.name)
    frame = design.paper.frame if design.shares_features else None
    write_facts(ModelFiles(out, identity, checkpoint.own_rig, {}, design.model, frame, untrained, spec=spec))
    return out
