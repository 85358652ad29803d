"""Plain pixels, and the CORF layer as training builds it."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from neuroprior.corf.layer import DEFAULT_SIGMAS, PushPullCORF, to_grey


class Pixels(nn.Module):
    """Centres pixels on zero, in colour or in the grey that CORF sees. The same for every data set."""

    CENTRE = 0.5
    SPREAD = 0.25

    def __init__(self, grey: bool = False) -> None:
        super().__init__()
        self.grey = grey
        self.out_channels = 1 if grey else 3

    def forward(self, images: Tensor) -> Tensor:
        return ((to_grey(images) if self.grey else images) - self.CENTRE) / self.SPREAD


def corf(
    sigmas: Sequence[float] | None = None, learn_k: bool = True, decay_corf: bool = True, **options: Any
) -> PushPullCORF:
    """`decay_corf` is for the optimiser."""
    layer = PushPullCORF(sigmas or DEFAULT_SIGMAS, **options)
    layer.k.requires_grad_(learn_k)
    return layer
