"""The front ends that the study compares, each as a title and the training settings that make it."""

from itertools import compress, product
from typing import Any, NamedTuple


class Variant(NamedTuple):
    """How figures call a front end, and its settings."""

    title: str
    settings: dict[str, Any]


def _variant(title: str, front: str, **settings: Any) -> Variant:
    return Variant(title, {"front": front, **settings})


LADDER = {
    "grey": _variant("grey pixels", "grey"),
    "lgn": _variant("LGN cells", "lgn"),
    "summed": _variant("oriented cells", "corf_summed"),
    "multiplied": _variant("geometric mean", "corf_oriented", sigmas=(1,), k=0),
    "pulled": _variant("the pull", "corf_oriented", sigmas=(1,)),
    "maximum": _variant("the maximum", "corf_fixed", sigmas=(1,)),
    "scales": _variant("17 scales", "corf_fixed"),
    "corf": _variant("CORF, σ and k learned", "corf"),
}
"""From grey pixels to the paper's layer. Each step changes one thing."""
ENLARGED = {
    "maximum_enlarged": _variant("one scale, enlarged", "corf_enlarged", sigmas=(1,)),
    "scales_enlarged": _variant("17 scales, enlarged", "corf_enlarged"),
}

PRIORS = ("oriented", "divisive", "bounded")
SWITCHES = {
    "v1" if all(on) else "_".join(compress(PRIORS, on)) or "no_prior": dict(zip(PRIORS, on, strict=True))
    for on in product((False, True), repeat=len(PRIORS))
}
"""The eight ways to switch `V1Block`'s priors on and off."""

PEERS = {
    "vone": _variant("VOneBlock", "vone_small"),
    "push_pull_conv": _variant("push-pull convolution", "push_pull_conv"),
}
NULLS = {
    "standardised": _variant("standardised pixels", "standardised"),
    "blurred": _variant("blurred pixels", "blurred"),
    "noisy": _variant("trained with noise", "noisy"),
    "random_plain": _variant("random filters alone", "random_filters", divisive=False, bounded=False),
    "random": _variant("random filters in V1Block", "random_filters"),
    "learned": _variant("learned filters in V1Block", "learned_filters"),
    "balanced": _variant("learned, balanced filters", "balanced_filters"),
}
VARIANTS = (
    {"pixels": _variant("pixels", "pixels")}
    | LADDER
    | ENLARGED
    | {
        name: _variant("V1Block" if name == "v1" else name.replace("_", " "), "v1", **switches)
        for name, switches in SWITCHES.items()
    }
    | PEERS
    | NULLS
)
