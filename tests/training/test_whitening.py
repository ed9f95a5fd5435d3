import pytest
import torch

from palm_edge.training.whitening import whitening_kernel


def test_the_kernel_takes_out_what_neighbours_share_and_keeps_the_strength():
    torch.manual_seed(0)
    maps = torch.nn.functional.avg_pool2d(torch.randn(50, 4, 25, 25), 2, 1)
    white = torch.nn.functional.conv2d(maps, whitening_kernel(maps, 0.01), padding=1)
    before, after = ((x[..., 1:] * x[..., :-1]).mean() / x.var() for x in (maps, white))
    assert before > 0.45 and abs(after) < 0.2
    assert white.std().item() == pytest.approx(maps.std().item(), rel=1e-3)
