"""What the stability paper claims. A figure with a ± is matched to twice that, and one without to a quarter."""

from collections.abc import Mapping
from typing import NamedTuple

from neuroprior.evidence.claims import Claim, Finding, Within
from neuroprior.evidence.estimates import Estimate
from neuroprior.stability.activations import ACTIVATIONS

Readings = Mapping[str, Mapping[str, Estimate]]
"""A measurement for each activation, under each named reading. The first reading is the one that is judged."""
SEARCHED = "The nearest reading was found by searching afterwards."


def _claim(name: str, place: str, statement: str, published: str, rule: Within) -> Claim:
    return Claim(f"stability-{name}", "stability", place, statement, published, rule)


class Measure(NamedTuple):
    """A quantity that the paper reports, with its claim for each of the activations that it names."""

    spec: str
    claims: dict[str, Claim]

    def table(self, readings: Readings) -> list[dict[str, str]]:
        """Published beside measured, a row for each activation."""
        return [
            {"Activation": name, "Published": self.claims[name].published if name in self.claims else ""}
            | {label: format(values[name], self.spec) for label, values in readings.items()}
            for name in next(iter(readings.values()))
        ]

    def findings(self, readings: Readings, note: str = "") -> list[Finding]:
        """Each claim's verdict."""
        first, *others = readings
        found = []
        for name, claim in self.claims.items():
            under_others = {label: readings[label][name] for label in others}
            found.append(
                claim.judge(readings[first][name], self.spec, other_readings=under_others, note=note)
            )
        return found


def _measure(
    name: str, place: str, statement: str, spec: str, *published: tuple[str, Within] | None
) -> Measure:
    claims = {
        activation: _claim(
            f"{name}-{activation.split()[0].lower()}", place, f"{statement}: {activation}", *value
        )
        for activation, value in zip(ACTIVATIONS, published, strict=True)
        if value
    }
    return Measure(spec, claims)


def _about(value: float, spread: float | None = None) -> tuple[str, Within]:
    if spread:
        return f"{value} ± {spread}", Within.near(value, 2 * spread)
    return str(value), Within.near(value, value / 4)


_SET_UP = "The definitions"
_GROWTH = "Results on perturbation growth"
_SPECTRA = "Results on the Jacobian"
_MANIFOLD = "Results on manifolds"
_DAMPING = "The layer-wise mechanism"
_LOW_RANK = ("20 to 30", Within(20, 30))
_LOWER = ("20 to 40", Within(20, 40))
_DECAYS = ("much less than 1", Within(high=0.9))
_ALIGNED = ("comparable or better", Within(-0.02))

ALPHA = _measure(
    "alpha", _GROWTH, "Exponent α", ".3f", _about(1.02, 0.05), _about(0.87, 0.03), _about(0.82, 0.04)
)
_FALL = "Fall in α from the shallowest network to the deepest"
ALPHA_FALL = _measure(
    "alpha-fall", _GROWTH, _FALL, ".3f", ("none", Within.near(0, 0.05)), ("falls", Within(0.01)), _about(0.12)
)
NORM = _measure(
    "norm", _SPECTRA, "Mean spectral norm", ".4g", _about(4.3, 2.1), _about(1.1, 0.2), _about(0.9, 0.1)
)
P95 = _measure(
    "p95", _SPECTRA, "95th percentile of the spectral norm", ".4g", _about(18.7), _about(1.8), _about(1.3)
)
RANK = _measure("rank", _SPECTRA, "Effective rank, % of the width", ".1f", _about(70), _LOW_RANK, _LOW_RANK)
_STEEP = ("exponential", Within(0.95))
_HEAVY = ("heavy-tailed instead", Within(high=0.95))
DECAY = _measure(
    "decay", _SPECTRA, "The spectrum's decay: R² of an exponential", ".3f", _HEAVY, _STEEP, _STEEP
)
DAMPING = _measure("damping", _DAMPING, "A layer's ‖D‖, whose product decays", ".2f", None, _DECAYS, _DECAYS)
_CORRELATIONS = _about(0.65, 0.08), _about(0.88, 0.04), _about(0.92, 0.03)
CORRELATION = _measure("correlation", _MANIFOLD, "Distance correlation", ".2f", *_CORRELATIONS)
DISTORTION = _measure(
    "distortion", _MANIFOLD, "Distortion", ".3g", _about(0.41, 0.06), _about(0.18, 0.03), _about(0.12, 0.02)
)
PARTICIPATION = _measure(
    "participation", _MANIFOLD, "Participation ratio, % below ReLU's", ".0f", None, _LOWER, _LOWER
)
_ALIGNMENT = "Alignment with a Laplace kernel, minus ReLU's"
ALIGNMENT = _measure("alignment", "The kernel analysis", _ALIGNMENT, "+.3f", None, _ALIGNED, _ALIGNED)

_CONDITIONS = "ReLU breaks conditions 3 to 5 and the others meet them: cases of 9 that agree"
CONDITIONS = _claim("conditions", _SET_UP, _CONDITIONS, "all", Within(9))
_LIPSCHITZ = "tanh has unit variance and a Lipschitz constant near 1: the constant"
LIPSCHITZ = _claim("lipschitz", _SET_UP, _LIPSCHITZ, "about 1", Within.near(1, 0.25))
_ORDER = "Both bounded activations have a smaller norm than ReLU: the larger ratio"
ORDER = _claim("norm-order", _SPECTRA, _ORDER, "0.26", Within(high=1))
_CANTELLI = "ReLU's norms have mean 4.3 and deviation 2.1: the largest 95th percentile that this allows"
CANTELLI = _claim("cantelli", _SPECTRA, _CANTELLI, "18.7", Within(18.7))
_JENSEN = "E[φ′²] is far less than (E|φ′|)²: the smallest ratio in any layer"
JENSEN = _claim("jensen", _DAMPING, _JENSEN, "much less than 1", Within(high=1))
_SWINGS = "ReLU's ‖D‖ swings between 0 and its largest value: share of layers below that, %"
RELU_SWINGS = _claim("relu-swings", _DAMPING, _SWINGS, "fluctuates", Within(1))
