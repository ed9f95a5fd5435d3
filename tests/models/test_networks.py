from pathlib import Path

import pytest
import torch

from palm_edge.export.onnx_model import model_id
from palm_edge.models.checkpoint import Checkpoint, CheckpointError
from palm_edge.models.fnet import CrossModalSelection
from palm_edge.models.lpcanet import ChannelAttention, LPCANet, LpcaSizes
from palm_edge.models.presets import Design


def test_selection_picks_by_cosine_not_by_strength():
    veins = torch.randn(2, 5, 6, 6, generator=torch.Generator().manual_seed(0))
    wanted = [3, 3, 0, 4]
    prints = veins[:, wanted] * 0.1
    veins[:, 1] = 100 * (veins[:, 1] + veins[:, 3])
    assert torch.equal(CrossModalSelection()(prints, veins), veins[:, wanted])


def test_without_veins_the_infrared_window_changes_nothing():
    torch.manual_seed(0)
    embedder = Checkpoint.untrained(Design()).parts["embedder"].eval()
    lines, first, second = torch.randint(256, (3, 1, 1, 160, 160), dtype=torch.uint8)
    box = torch.tensor([[80.0, 80, 110, 20]])

    def describe(veins, has_veins):
        return embedder(lines, box, veins, box, torch.tensor([[has_veins]]))[0]

    assert describe(first, 0.0).shape == (1, 512)
    assert torch.equal(describe(first, 0.0), describe(second, 0.0))
    assert not torch.equal(describe(first, 1.0), describe(second, 1.0))


def test_a_checkpoint_comes_back_whole(tmp_path):
    saved = Checkpoint(Design(), Design().parts(), own_rig=True)
    saved.save(tmp_path / "weights.safetensors")
    loaded = Checkpoint.load(tmp_path / "weights.safetensors")
    assert loaded.own_rig
    torch.testing.assert_close(loaded.parts.state_dict(), saved.parts.state_dict(), rtol=1e-3, atol=1e-7)


def test_a_checkpoint_of_format_1_computes_what_its_release_did():
    """Release 0.1.0 wrote this file, of tiny random networks, and gave this id and these sums."""
    checkpoint = Checkpoint.load(Path(__file__).with_name("released") / "checkpoint-1.safetensors")
    assert model_id(checkpoint) == "19479cb5ccf6f99b"
    window = (torch.arange(160 * 160) ** 2 % 251).reshape(1, 1, 160, 160).byte()
    look = window, torch.tensor([[80.0, 80, 110, 20]])
    pair = (*look, *look, torch.ones(1, 1))
    for part, inputs, sums in (
        ("refiner", look, [0.0998, 1.0, 0.0515]),
        ("embedder", pair, [18.0917, 10.3661, 20.0208]),
        ("small", pair, [19.6121, 8.9783, 14.3702]),
    ):
        found = [output.abs().sum().item() for output in checkpoint.parts[part](*inputs)]
        assert found == pytest.approx(sums, abs=2e-3)


def test_a_pickle_is_refused(tmp_path):
    torch.save(Checkpoint.untrained(Design()).parts.state_dict(), tmp_path / "weights.pt")
    with pytest.raises(CheckpointError, match=r"give a \.safetensors file"):
        Checkpoint.load(tmp_path / "weights.pt")


@pytest.mark.parametrize("depth", [50, 101, 152])
def test_lpcanet_has_its_depth(depth):
    network = LPCANet(LpcaSizes(depth=depth), outputs=7)
    on_the_branches = [name for name, layer in network.named_modules() if isinstance(layer, torch.nn.Conv2d)]
    assert sum("branch" in name for name in on_the_branches) + 2 == depth
    assert network(torch.rand(2, 1, 24, 24))[0].shape == (2, 7)


def test_channel_attention_sees_only_each_channels_maximum():
    torch.manual_seed(0)
    attention, features = ChannelAttention(16, "max"), torch.rand(1, 16, 4, 4) + 1
    features[..., 0, 0] = 3
    dimmed = torch.where(features < 3, features / 2, features)
    torch.testing.assert_close(attention(features) / features, attention(dimmed) / dimmed)
