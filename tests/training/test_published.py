from dataclasses import replace

import numpy as np
import pytest
import torch

from palm_edge.calib.accuracy.scoring import load_pair
from palm_edge.export.onnx_model import export_checkpoint
from palm_edge.models.presets import PRESETS
from palm_edge.models.published import PaperSizes
from palm_edge.runtime import Recognizer
from palm_edge.training.runs import Run

# The published layers, an eighth as wide and on smaller frames, so that this takes seconds.
NARROW = replace(PRESETS["bpfnet-paper"], paper=PaperSizes(width=8, frame=(256, 192)))


def test_the_published_size():
    assert sum(p.numel() for p in PRESETS["bpfnet-paper"].parts().parameters()) == pytest.approx(
        26.3e6, rel=0.005
    )


def test_a_frame_gives_the_same_result_alone_as_in_a_batch():
    torch.manual_seed(0)
    parts = NARROW.parts().eval()
    frames, veins = torch.randint(256, (3, 3, 192, 256)), torch.randint(256, (3, 1, 160, 160))
    boxes = torch.tensor([[80.0, 80, 100, 10], [90, 70, 60, -120], [60, 85, 80, 45]])

    def outputs(chosen):
        *found, features = parts["detector"](frames[chosen])
        has_veins = torch.ones(len(features), 1)
        return [*found, *parts["embedder"](features, boxes[chosen], veins[chosen], boxes[chosen], has_veins)]

    torch.testing.assert_close(
        outputs(slice(1, 2)), [output[1:2] for output in outputs(slice(3))], atol=1e-4, rtol=1e-4
    )


def test_it_overfits_simulated_hands_and_runs_once_exported(samples, tmp_path):
    run = Run(
        tmp_path, [samples], NARROW, steps=300, batch_size=8, learning_rate=0.03, own_rig=True, imagenet=False
    )
    with Recognizer(export_checkpoint(run.train([]), tmp_path / "model")) as recognizer:
        boxes = [recognizer.detect(load_pair(sample)[0]) for sample in samples]
        descriptors = np.array([recognizer.embed(*load_pair(sample)).descriptor for sample in samples])
    assert np.mean([box.overlap(sample.box) for box, sample in zip(boxes, samples, strict=True)]) > 0.6
    nearest = (descriptors @ descriptors.T - 2 * np.eye(len(samples))).argmax(1)
    assert [samples[index].palm for index in nearest] == [sample.palm for sample in samples]
