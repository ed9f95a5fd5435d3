"""What the training loop needs from each part."""

from numpy.random import Generator
from torch import Tensor, nn
from torch.optim import Optimizer

from .optimizer import make_optimizers

Batch = dict[str, Tensor]


class Objective(nn.Module):
    """A network with its data. `forward(batch, progress)` gives named losses, whose sum is minimised."""

    network: nn.Module

    def draw(self, rng: Generator) -> Batch:
        raise NotImplementedError

    def settle(self) -> None:
        """Fit whatever is not learnt by gradient, but should be in place for the last two thirds."""

    def finish(self) -> None:
        """Fit whatever is not learnt by gradient, after the last step."""

    def optimizers(self) -> list[Optimizer]:
        return make_optimizers(self)

    def rate_share(self, progress: float) -> float:
        """Of the peak learning rate: a short warm-up, a plateau, then a straight line to zero."""
        return min(progress / 0.02, 1, (1 - progress) / 0.7)
