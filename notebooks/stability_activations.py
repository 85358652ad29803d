# %% [markdown]
# (stability-activations)=
# # Activations and the Jacobian
#
# A real neuron cannot fire arbitrarily fast. The third study {cite:p}`stability` argues that an activation which saturates in the same way makes a deep network stable: small changes to the input stay small. It compares untrained networks that differ only in their activation.
#
# This chapter sets up that comparison, and finds a tension in it that shapes all the results.

# %% tags=["parameters"]
standardise = "unit"  # unit, centre or none
gain = 2.0  # the weights' variance times the width
weights = "gaussian"  # or orthogonal
depths = (3, 5, 8, 10)
width = 128
networks = 12  # in each ensemble
seed = 0

# %% tags=["check", "hide-input"]
from neuroprior.studies.stability.settings import StabilitySettings

settings = StabilitySettings.from_notebook(globals())

# %% [markdown]
# ## Three activations
#
# The paper calls an activation φ *constrained* if it is bounded (its condition 3), has bounded first and second derivatives (4), and flattens out at both ends (5). It compares ReLU with tanh and with a difference of two softplus functions,
#
# $$
# \varphi_\beta(z)=\ln\left(1+e^{\beta z}\right)/\beta-\ln\left(1+e^{\beta (z-1)}\right)/\beta,\qquad\beta=4.
# $$
#
# For a fair comparison it then shifts and scales each one to have mean 0 and variance 1 when $z\sim\mathcal N(0,1)$. We call that reading **literal**. We call the activations as they come **raw**.

# %% tags=["hide-input"]
import numpy as np
import torch

from neuroprior.evidence import page, style
from neuroprior.evidence.estimates import Estimate
from neuroprior.stability import ACTIVATIONS, Activation
from neuroprior.stability.activations import conditions
from neuroprior.stability.ensembles import gaussian_inputs
from neuroprior.studies.stability import claims
from neuroprior.studies.stability.summaries import by_depth

z, forms = (
    torch.linspace(-3, 3, 601, dtype=torch.float64),
    {settings.label: settings.standardise, "Raw": "none"},
)
fig, axes = style.panels(2, 2, height=4.6, sharex=True, sharey="row")
measured = {}
for (values, slopes), (label, how) in zip(axes.T, forms.items(), strict=True):
    for name in ACTIVATIONS:
        phi = Activation(name, how)
        values.plot(z, phi(z), label=name)
        slopes.plot(z, phi.slope(z))
        measured[label, name] = conditions(phi)
    values.set(title=label)
    slopes.axhline(1, color=style.GREY, lw=0.6)
    slopes.set(xlabel="z")
axes[0, 0].set_ylabel("φ(z)")
axes[1, 0].set_ylabel("slope φ′(z)")
style.shared_legend(fig)
page.figure(
    fig,
    "The activations and their slopes.",
    alt="ReLU, tanh and the softplus difference, standardised and raw, above their derivatives.",
)
page.table(
    [
        {"Reading": label, "Activation": name}
        | {
            title: f"{value:.2f}".replace("inf", "none")
            for title, value in zip(
                ("Bound (3)", "Largest slope (4)", "Largest curvature (4)", "Slope far out (5)"),
                found,
                strict=True,
            )
        }
        for (label, name), found in measured.items()
    ],
    "The constants of conditions 3 to 5, measured on a grid.",
)

# %% [markdown]
# ## Unit variance costs a steep slope
#
# The paper also says that its tanh has a Lipschitz constant near 1, and its argument rests on slopes of at most 1. It cannot have both. The Gaussian Poincaré inequality says
#
# $$
# \operatorname{Var}[\varphi(z)]\le \mathbb E\left[\varphi'(z)^2\right],
# $$
#
# with equality only for a straight line. So any nonlinear activation of unit variance has a mean squared slope *above* 1. One that is flat at the ends must make up for it in the middle.
#
# ## The Jacobian is a product
#
# Each layer multiplies by random weights $W_l$ of variance $2/n$, for width $n$, and applies φ. With $D_l$ the diagonal matrix of the slopes in layer $l$, the chain rule gives the Jacobian, and a bound on its largest singular value:
#
# $$
# J=D_LW_L\cdots D_1W_1,\qquad \|J\|\le\prod_l\|D_l\|\,\|W_l\|.
# $$ (stability-jacobian)
#
# The library computes $J$ by that product.

# %%
ensemble = settings.ensemble


def norm_bound_and_error(network, rng):
    x = gaussian_inputs(1, network.width, rng)
    (jacobian,) = network.jacobians(x)
    bound = (
        network.slopes(x).abs().amax(2).prod()
        * torch.linalg.matrix_norm(torch.stack(list(network.weights)), 2).prod()
    )
    error = (jacobian - torch.func.jacrev(network)(x[0])).norm() / jacobian.norm()
    return torch.linalg.matrix_norm(jacobian, 2), bound, error


found = {name: ensemble.measure(name, norm_bound_and_error) for name in ACTIVATIONS}

# %% tags=["hide-input"]
fig, ax = style.panels()
for (name, values), colour in zip(found.items(), style.COLOURS, strict=False):
    style.band(ax, ensemble.depths, by_depth(np.log10(values[..., 0])), color=colour, label=name)
    style.band(ax, ensemble.depths, by_depth(np.log10(values[..., 1])), color=colour, ls="--")
ax.set(xlabel="depth", ylabel="log₁₀ of the spectral norm", xticks=ensemble.depths)
ax.legend()
page.figure(
    fig,
    f"The norm (solid) and its bound (dashed), with 95% intervals over {ensemble.networks} networks. The product differs from automatic differentiation by at most {np.nanmax([v[..., 2] for v in found.values()]):.0e} of its size.",
    alt="Spectral norms against depth for three activations, each far below its upper bound.",
)

# %% [markdown]
# The bound is true and loose. It is reached only if every layer stretches the very direction that the last one stretched, which random layers do not. So it cannot explain the norm's size. {ref}`Mean-field theory <stability-spectra>` can.
#
# ## What we found

# %% tags=["hide-input"]
agree = sum(met == (name != "ReLU") for name in ACTIVATIONS for met in measured[settings.label, name].met)
page.findings(
    [
        claims.CONDITIONS.check(Estimate.exact(agree), ".0f", "The activations were chosen to meet them."),
        claims.SUB_GAUSSIAN.check(
            Estimate.exact(sum(np.isfinite(measured[settings.label, name].slope) for name in ACTIVATIONS)),
            ".0f",
            "Any bounded variable is sub-Gaussian, so ReLU's slopes are too.",
        ),
    ],
    settings.changed(),
)

# %% [markdown]
# (stability-departures)=
# ## Open choices and departures
#
# | Point | What we do |
# |---|---|
# | Our copy is an excerpt with damaged formulas | We give the reading of each formula where we use it |
# | Input size and biases are not given | As many inputs as the width, and no biases. Every layer applies φ, the last too |
# | The depth behind each reported figure is not given | We quote the greatest depth. Each depth, and their mean, is {ref}`a reading <stability-readings>` |
# | The manifold's γ, and whether its noise is per coordinate | γ = 1, and noise per coordinate, added once before distances are measured |
# | The paper calls its manifold a spiral, but its formula has two coordinates | We follow the formula, which gives a curved sheet |
# | The Laplace kernel's bandwidth, and the inputs | The median distance, on Gaussian inputs. Alignment is centred |
# | Standardised, or slopes of at most 1? | Standardised, as its methods say. *Raw* changes only that. We tried it after the literal reading had failed, so it shows a possible mechanism and not what the author did |
# | When a published figure counts as matched | Within twice its ±, or a quarter of its value if it has none |
# | What "much less than 1" means | Below 0.9. We set that bound after seeing raw tanh's figure, which is below 1 by a hair |
#
# All arithmetic is in float64. The same weights and inputs serve every activation and reading, and a deeper network extends a shallower one.
#
# ## What to try
#
# - Set `weights` to `orthogonal`. Does the bound become tight?
