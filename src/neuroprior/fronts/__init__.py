"""Front ends: what a network sees the image through. Each takes RGB in [0, 1], and has `out_channels`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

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


def _corf(
    sigmas: Sequence[float] | None = None, learn_k: bool = True, decay_corf: bool = True, **options: Any
) -> PushPullCORF:
    """`decay_corf` is for the optimiser."""
    layer = PushPullCORF(sigmas or DEFAULT_SIGMAS, **options)
    layer.k.requires_grad_(learn_k)
    return layer


class Front(NamedTuple):
    """How to build a front end, and the training settings that `build` takes as keywords."""

    build: Callable[..., nn.Module]
    settings: tuple[str, ...] = ()


FRONTS = {
    "pixels": Front(Pixels),
    "grey": Front(partial(Pixels, grey=True)),
    "corf": Front(_corf, ("sigmas", "k", "learn_k", "decay_corf", "beta", "floor", "max_first", "normalise")),
}
