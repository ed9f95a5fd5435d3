"""Model folders: what is checked before use, and that released ones keep their meaning."""

import json
import shutil
from base64 import b64decode
from dataclasses import replace
from pathlib import Path

import onnx
import pytest

from palm_edge.runtime import Box, PalmEdgeError, Recognizer, Template
from palm_edge.runtime.model.copy import copy_model
from palm_edge.runtime.model.files import BUNDLED, ModelFiles, bundled_names, write_facts
from palm_edge.runtime.model.spec import FORMAT_1, Gates
from palm_edge.runtime.simulated import SimulatedHand, SimulatedRig

RELEASED = Path(__file__).with_name("released")


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(BUNDLED / "bpfnet", tmp_path / "model"))


def format_1_folder(place, **changes):
    """The graphs and the model.json that release 0.1.0 shipped."""
    shutil.copytree(BUNDLED / "bpfnet-0.1", place)
    (place / "model.json").write_text(
        json.dumps(json.loads((RELEASED / "model-1.json").read_text()) | changes)
    )
    return place


def zero_a_block(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 4096] = bytes(4096)
    path.write_bytes(content)


@pytest.mark.parametrize("graph", ["detector", "aligner", "embedder", "small"])
def test_a_damaged_graph_is_refused(folder, graph):
    zero_a_block(folder / f"{graph}.onnx")
    with pytest.raises(PalmEdgeError, match=f"{graph}.onnx is damaged"):
        Recognizer(folder)


def test_another_models_embedder_is_refused_and_not_copied_on(folder, tmp_path):
    shutil.copy(BUNDLED / "lpcanet/embedder.onnx", folder)
    with pytest.raises(PalmEdgeError, match="no part of model"):
        Recognizer(folder)
    with pytest.raises(PalmEdgeError, match="no part of model"):
        copy_model(ModelFiles.find(folder), tmp_path / "copy")


def test_a_missing_graph_is_named(folder):
    (folder / "small.onnx").unlink()
    with pytest.raises(PalmEdgeError, match=r"small\.onnx is missing"):
        Recognizer(folder)


@pytest.mark.parametrize(
    "change", [('"id": "', '"id": "0'), ('"mean": 0', '"mean": -0'), ('"crop": 96', '"crop": 90')]
)
def test_a_changed_description_is_refused(folder, change):
    description = folder / "model.json"
    description.write_text(description.read_text().replace(*change))
    with pytest.raises(PalmEdgeError, match=r"model\.json is damaged"):
        Recognizer(folder)


def test_the_gates_are_the_folders_own(folder):
    files = ModelFiles.find(folder)
    write_facts(replace(files, spec=replace(files.spec, gates=Gates(min_brightness=250))))
    with Recognizer(folder, backend="cpu") as recognizer:
        assert recognizer.read(shoot(1).rgb).problem == "too_dark"


def shoot(person):
    return SimulatedRig().shoot(SimulatedHand(person), Box(480, 390, 260, 25), 7)


@pytest.mark.parametrize("model", bundled_names())
def test_frozen_templates_keep_their_score_and_their_owner(model):
    """Each file holds two templates of one simulated hand, as that model's release wrote and scored them."""
    frozen = json.loads((RELEASED / f"{model}.json").read_text())
    first, second = (Template.from_bytes(frozen["id"], b64decode(text)) for text in frozen["templates"])
    with Recognizer(model, backend="cpu") as recognizer:
        assert recognizer.compare(first, second) == pytest.approx(frozen["score"], abs=1e-5)
        for person in (1, 2):
            probe = recognizer.embed(shoot(person).rgb, shoot(person).ir)
            assert (recognizer.compare(probe, first) >= recognizer.threshold(probe, first)) == (person == 1)


def test_a_released_folder_of_format_1_gets_the_packages_checks(tmp_path):
    folder = format_1_folder(tmp_path / "copy")
    files, bundled = ModelFiles.find(folder), ModelFiles.find("bpfnet-0.1")
    assert (files.model_id, files.spec, files.thresholds) == (
        bundled.model_id,
        bundled.spec,
        bundled.thresholds,
    )
    zero_a_block(folder / "embedder.onnx")
    with pytest.raises(PalmEdgeError, match=r"embedder\.onnx is damaged"):
        Recognizer(folder)


def test_a_users_own_folder_of_format_1_still_recognises(tmp_path):
    folder = format_1_folder(tmp_path / "own", id="own")
    with Recognizer(folder, backend="cpu") as recognizer:
        assert recognizer.files.spec == FORMAT_1
        frozen = json.loads((RELEASED / "bpfnet-0.1.json").read_text())["templates"][0]
        enrolled, probe = Template.from_bytes("own", b64decode(frozen)), recognizer.embed(shoot(1).rgb)
        assert recognizer.compare(probe, enrolled) >= recognizer.threshold(probe, enrolled)
    assert copy_model(recognizer.files, tmp_path / "copy").checksums == recognizer.files.digests()


def test_without_checksums_an_embedder_that_sees_one_palm_in_all_is_refused(tmp_path):
    folder = format_1_folder(tmp_path / "own", id="own")
    graph = onnx.load(folder / "embedder.onnx")
    for tensor in graph.graph.initializer:
        if tensor.name == "print_branch.code_head.bias":
            tensor.CopyFrom(
                onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor) + 1e4, tensor.name)
            )
    onnx.save(graph, folder / "embedder.onnx")
    with pytest.raises(PalmEdgeError, match="cannot tell palms apart"):
        Recognizer(folder, "fp32", "cpu")
