import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from palm_edge.models.checkpoint import BUNDLED_CHECKPOINT, Checkpoint, read_tensors
from palm_edge.models.presets import PRESETS
from palm_edge.runtime import PalmEdgeError
from palm_edge.training import loop
from palm_edge.training.aligner import AlignerObjective
from palm_edge.training.runs import Run


@pytest.fixture
def run(samples, tmp_path):
    return Run(tmp_path / "run", [samples], PRESETS["bpfnet"], steps=2, batch_size=4)


def test_an_interrupted_run_ends_where_an_unbroken_one_does(run, tmp_path, monkeypatch):
    whole, broken = replace(run, steps=6), replace(run, steps=6, folder=tmp_path / "broken")
    whole.train(["aligner"])
    draw, draws = AlignerObjective.draw, []

    def interrupted(self, rng):
        draws.append(rng)
        if len(draws) == 4:
            raise KeyboardInterrupt
        return draw(self, rng)

    monkeypatch.setattr(loop, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(AlignerObjective, "draw", interrupted)
    with pytest.raises(KeyboardInterrupt):
        broken.train(["aligner"])
    broken.train(["aligner"])
    assert len(draws) == 7
    torch.testing.assert_close(*(read_tensors(each.state_file("aligner"))[0] for each in (whole, broken)))


def test_other_settings_do_not_overwrite_a_run(run):
    assert run.train(["aligner"]) is None
    before = run.state_file("aligner").read_bytes()
    with pytest.raises(PalmEdgeError, match="other data or settings"):
        replace(run, seed=1).train(["aligner"])
    assert run.state_file("aligner").read_bytes() == before


@pytest.mark.parametrize("model", ["bpfnet", "lpcanet"])
def test_all_parts_train_from_nothing(run, model):
    checkpoint = Checkpoint.load(replace(run, design=PRESETS[model], own_rig=True).train([]))
    assert checkpoint.parts.keys() == PRESETS[model].parts().keys()
    assert checkpoint.own_rig


def test_a_retrained_embedder_drops_the_small_part_that_learnt_from_the_old_one(run):
    tuned = Checkpoint.load(replace(run, start_from=BUNDLED_CHECKPOINT).train(["embedder"]))
    assert list(tuned.parts) == ["detector", "aligner", "embedder"]
    bundled = Checkpoint.load(BUNDLED_CHECKPOINT).parts["detector"]
    torch.testing.assert_close(tuned.parts["detector"].state_dict(), bundled.state_dict())


def test_the_small_part_needs_its_teacher(run):
    with pytest.raises(PalmEdgeError, match="train that first"):
        run.train(["small"])


def test_two_processes_train_together(manifest, tmp_path):
    program = shutil.which("palm-edge", path=Path(sys.executable).parent)
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    train = [
        "train",
        manifest,
        "--out",
        tmp_path,
        "--part",
        "embedder",
        "--part",
        "small",
        "--from",
        "bundled",
    ]
    done = subprocess.run(
        [*launch, "--nproc-per-node=2", program, *train, "--steps", "2", "--batch-size", "4"],
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Wrote") == 1
    assert "small" in Checkpoint.load(tmp_path / "bpfnet.safetensors").parts


def test_a_checkpoint_of_format_1_says_how_to_go_on(run):
    released = Path(__file__).parent.parent / "models/released/checkpoint-1.safetensors"
    with pytest.raises(PalmEdgeError, match="export but train no further"):
        replace(run, start_from=released).train(["embedder"])
