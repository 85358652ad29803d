"""The front ends that training knows by name."""

from collections.abc import Callable
from typing import Any, NamedTuple

from neuroprior.lazy import later


class Front(NamedTuple):
    """How to build a front end, and the training settings that `build` takes as keywords."""

    build: Callable[..., Any]
    settings: tuple[str, ...] = ()


FRONTS = {
    "pixels": Front(later("fronts.basic:Pixels")),
    "grey": Front(later("fronts.basic:Pixels", grey=True)),
    "corf": Front(
        later("fronts.basic:corf"),
        ("sigmas", "k", "learn_k", "decay_corf", "beta", "floor", "max_first", "normalise"),
    ),
    "v1": Front(later("fronts.v1:V1Block"), ("oriented", "divisive", "bounded")),
    "gabor": Front(later("fronts.cells:GaborBank")),
    # From LGN cells to the CORF layer.
    "lgn": Front(later("fronts.cells:LGN")),
    "corf_summed": Front(later("fronts.steps:SummedCells")),
    "corf_oriented": Front(later("fronts.steps:fixed_corf", oriented=True), ("sigmas", "k")),
    "corf_fixed": Front(later("fronts.steps:fixed_corf"), ("sigmas", "k")),
    "corf_enlarged": Front(later("fronts.steps:EnlargedCORF"), ("sigmas", "k")),
    # Peers.
    "vone": Front(later("fronts.peers:VOneBlock")),
    "vone_small": Front(later("fronts.peers:VOneBlock", cells=16, out_channels=32)),
    "push_pull_conv": Front(later("fronts.peers:PushPullStem")),
    # Nulls.
    "standardised": Front(later("fronts.nulls:Standardised")),
    "blurred": Front(later("fronts.nulls:Standardised", sigma=0.7)),
    "noisy": Front(later("fronts.nulls:NoisyPixels")),
    "random_filters": Front(later("fronts.nulls:random_filters"), ("divisive", "bounded")),
    "learned_filters": Front(later("fronts.nulls:random_filters", learned=True), ("divisive", "bounded")),
    "balanced_filters": Front(later("fronts.nulls:balanced_filters"), ("divisive", "bounded")),
}
