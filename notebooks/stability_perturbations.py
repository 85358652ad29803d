# %% [markdown]
# # How perturbations grow
#
# A *perturbation* is a small change to a network's input. [The stability paper](../book/bibliography.md#The-stability-paper) says that with a bounded activation, the output's change grows more slowly than the perturbation does, and calls that damping. Does it?
#
# **In short.** No. For small perturbations the two are proportional, as they must be in any smooth network. So this measure cannot show damping at all.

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
# ## A power law
#
# Move an input $x$ by a length ε in a random direction $u$, and measure how far the output moves. The paper fits a power law to that distance:
#
# $$
# \begin{gathered}
# \Delta(\varepsilon)=\|f(x+\varepsilon u)-f(x)\|\;\propto\;\varepsilon^\alpha\\
# 10^{-4}\le\varepsilon\le10^{-1}
# \end{gathered}
# $$
#
# It reports an exponent $\alpha<1$ for the bounded activations. We repeat the fit on [the same untrained networks](stability_activations.ipynb), and carry ε on far past its window.

# %% tags=["remove-input"]
from neuroprior.evidence import page, style
from neuroprior.stability import sensitivity

page.source(sensitivity.deviations, sensitivity.exponent)

# %%
from functools import partial

import numpy as np

from neuroprior.stability import ACTIVATIONS
from neuroprior.stability.sensitivity import STATED_WINDOW, deviations, exponent

ensemble, epsilons = settings.ensemble, np.geomspace(1e-4, 1e3, 29)
deltas = {name: ensemble.measure(name, partial(deviations, epsilons=epsilons)) for name in ACTIVATIONS}
alpha = {name: exponent(epsilons, values) for name, values in deltas.items()}

# %% tags=["hide-input"]
from neuroprior.studies.stability import claims
from neuroprior.studies.stability.summaries import all_depths, by_depth, deepest

length, depth = ensemble.width**0.5, ensemble.depths[-1]
fig, (growth, fitted) = style.panels(1, 2, height=3.3)
ends = epsilons[4:]
for (name, values), colour in zip(deltas.items(), style.COLOURS, strict=False):
    growth.loglog(epsilons, values[-1].mean((0, 1)), color=colour, label=name)
    style.band(
        fitted,
        ends,
        by_depth(np.array([exponent(epsilons, values[-1], (1e-4, end)) for end in ends])),
        color=colour,
        marker="",
    )
    fitted.axhline(float(claims.ALPHA.claims[name].published.split()[0]), color=colour, ls=":", lw=1)
for ax in (growth, fitted):
    ax.axvspan(*STATED_WINDOW, color="#f0f0f0", zorder=0)
    ax.axvline(length, color=style.GREY, ls="--", lw=1, label="the input's own length")
growth.set(xlabel="ε", ylabel="mean Δ")
fitted.set(xlabel="upper end of the fitting window", ylabel="α", xscale="log")
style.shared_legend(fig)
page.figure(
    fig,
    f"Depth {depth}. The shaded band is the paper's window, and the dotted lines its values of α. Right: means and 95% intervals over {ensemble.networks} networks.",
    alt="Output change against input change, straight on logarithmic axes until the bounded activations level off; and the fitted exponent, which stays at 1 until the window reaches that bend.",
)

# %% [markdown]
# ## Why α tends to 1
#
# For any differentiable map with the Jacobian $J$, $\Delta=\varepsilon\,\|Ju\|\,(1+O(\varepsilon))$. On logarithmic axes that is a line of slope 1, whatever $J$ is. The Jacobian sets only the line's *height*. Multiply a network's output by a million and α does not change, so α cannot tell damping from amplification.
#
# If α really stayed below 1 as ε shrank, the gain $\Delta/\varepsilon\propto\varepsilon^{\alpha-1}$ would grow without limit. The smallest perturbations would be amplified most, which is the opposite of stability.
#
# ## Where a value below 1 comes from
#
# A bounded output cannot move further than its bounds allow, so the line must bend. A fit that includes the bend has a slope under 1. The *more* a network amplifies, the sooner it gets there, and the smaller its α.
#
# We searched for a window that gives the published values. The nearest runs up to five times the input's own length, where the perturbed input has little to do with the original.

# %% tags=["hide-input"]
wide = {name: exponent(epsilons, values, (1e-4, 5 * length)) for name, values in deltas.items()}
stated, nearest = f"{settings.label}, depth {depth}", f"ε up to {5 * length:.0f}"
page.table(
    claims.ALPHA.table(
        {
            stated: deepest(alpha),
            "Mean over depths": all_depths(alpha),
            f"{nearest}, mean over depths": all_depths(wide),
        }
    ),
    "The exponent α, with 95% intervals over networks.",
)
fall, wide_fall = (
    deepest({name: values[0] - values for name, values in fits.items()}) for fits in (alpha, wide)
)
page.table(
    claims.ALPHA_FALL.table({settings.label: fall, nearest: wide_fall}),
    f"The fall in α from depth {ensemble.depths[0]} to depth {depth}.",
)

# %% [markdown]
# ## What we found
#
# The paper states its window plainly, so we do not count the wider one as a reading of it. It shows only how such numbers can arise. [The verdicts](stability_readings.ipynb) weigh these figures under every reading.

# %% tags=["hide-input"]
page.conclude(
    {
        "In the paper's window, α is within 0.02 of 1 for every activation.": all(
            abs(e.value - 1) < 0.02 for e in deepest(alpha).values()
        ),
        "A window that reaches past the input's own length gives tanh an α clearly below 1.": all_depths(
            wide
        )["tanh"].high
        < 0.95,
    }
)

# %% [markdown]
# ## What to try
#
# - Set `gain` to 20. The bounded networks become violently sensitive. What does α do inside the paper's window?
