# %% [markdown]
# # LGN cells and sub-units
#
# A simple cell in the visual cortex answers an edge at one orientation. Its inputs, from the lateral geniculate nucleus (LGN), have round receptive fields and no orientation at all. The CORF model (*combination of receptive fields*) gets from one to the other by choosing where those inputs sit. Where should that be?
#
# **In short.** The model finds out by looking at one edge, and places them in two rows, one along each side of it.
#
# This chapter builds the inputs: equations 1 to 4 of [Singh and Pal (2023)](https://arxiv.org/abs/2311.08314). Each equation stands beside the function that implements it. Those functions are the reference that the [fast layer](../book/manual/layer.md) is tested against. A cell's *receptive field* is the pattern of weights with which it reads the image.

# %% tags=["parameters"]
image = "camera"  # camera, astronaut, chelsea, coffee, coins, or the path of a picture
sigma = 2.2  # the LGN cells' scale, in pixels

# %% tags=["check", "hide-input"]
from neuroprior.studies.corf.settings import ScaleSettings

settings = ScaleSettings.from_notebook(globals())

# %%
import torch

from neuroprior.corf import geometry, reference
from neuroprior.studies.corf import stimuli

scale = torch.tensor(settings.sigma, dtype=torch.float64)
photo = stimuli.photograph(settings.image).double()

# %% [markdown]
# ## A centre and its surround
#
# A *centre-on* cell is excited by light in the middle of its field and inhibited by light around it. The model is a narrow Gaussian minus one twice as wide. A *centre-off* cell is its negative.
#
# $$
# \mathrm{DoG}^{+}_\sigma(x,y)=\frac{e^{-(x^2+y^2)/2(\sigma/2)^2}}{2\pi(\sigma/2)^2}-\frac{e^{-(x^2+y^2)/2\sigma^2}}{2\pi\sigma^2} \tag{1}
# $$
#
# $$
# \mathrm{DoG}^{-}_\sigma=-\mathrm{DoG}^{+}_\sigma \tag{2}
# $$

# %% tags=["remove-input"]
import numpy as np
from matplotlib.patches import Circle

from neuroprior.corf.layer import DEFAULT_SIGMAS
from neuroprior.evidence import page, style
from neuroprior.evidence.estimates import Estimate
from neuroprior.studies.corf import claims

page.source(reference.gaussian, reference.dog_on, reference.dog_off)

# %% tags=["hide-input"]
on, off = reference.dog_on(scale), reference.dog_off(scale)
fig, axes = style.panels(1, 3, height=2.5)
style.picture(axes[0], on, "centre-on (1)", signed=True)
style.picture(axes[1], off, "centre-off (2)", signed=True)
middle = len(on) // 2
axes[2].axhline(0, color=style.GREY, lw=0.6)
axes[2].plot(np.arange(len(on)) - middle, on[middle], ".-")
axes[2].set(xlabel="x (pixels)", ylabel="weight", title="centre-on, middle row")
page.figure(
    fig,
    f"The two receptive fields at σ = {settings.sigma:g}. Red excites and blue inhibits.",
    alt="A red spot in a faint blue ring, its negative, and a profile shaped like a Mexican hat.",
)
page.say(
    **{
        f"dog_sum_{name}": f"{reference.dog_on(scale.new_tensor(s), False).sum():.2f}"
        for name, s in {"one": 1, "small": 0.35}.items()
    }
)

# %% tags=["remove-input"]
page.prose("""
The two Gaussians have equal volume, so even light gives no response. That holds for the integral but not for samples on a pixel grid: as printed, equation 1 sums to {{dog_sum_one}} at σ = 1 and to {{dog_sum_small}} at σ = 0.35. We follow [Azzopardi et al. (2014)](../book/bibliography.md#Models) and scale each sampled Gaussian to sum to 1. This matters once σ is [learned](two_tower_scales.ipynb).
""")

# %% [markdown]
# ## No negative firing rates
#
# An LGN cell filters the image $I$ with its field, and is silent where the result is negative. δ is its polarity, + or −.
#
# $$
# c^{\delta}_\sigma=\left|I * \mathrm{DoG}^{\delta}_\sigma\right|^{+} \tag{3}
# $$

# %% tags=["remove-input"]
page.source(reference.lgn_response)

# %% tags=["hide-input"]
fig, axes = style.panels(2, 3, height=4.9)
for row, stimulus in zip(axes, (stimuli.edge(41), photo), strict=True):
    style.picture(row[0], stimulus, "stimulus", vmin=0, vmax=1)
    style.picture(row[1], reference.lgn_response(stimulus, on), "centre-on")
    style.picture(row[2], reference.lgn_response(stimulus, off), "centre-off")
page.figure(
    fig,
    "Equation 3; white is a strong response. The top row is the paper's Figure 1.",
    alt="An edge and a photograph, each with the responses of centre-on and centre-off cells, which lie on either side of every edge.",
)

# %% [markdown]
# Centre-on cells fire along the bright side of an edge, and centre-off cells along the dark side. An edge is therefore *two parallel rows of activity, of opposite polarity*.
#
# ## Finding the sub-units
#
# The model cell is configured by showing it one vertical edge. Draw circles of radius ρ around its centre, and walk along each. Wherever the LGN response peaks, at angle φ, place a *sub-unit* with that response's polarity. The paper leaves the radii to Azzopardi's code, which has a set for each range of σ.

# %% tags=["remove-input"]
page.source(geometry.push_cell)

# %% tags=["hide-input"]
cell, circles = geometry.push_cell(settings.sigma), geometry.radii(settings.sigma)
fig, (plane, walk) = style.panels(1, 2, height=3.6, width_ratios=(1, 1.1))
r = int(max(circles)) + 3
response = np.tile(geometry.edge_response(settings.sigma, np.arange(-r, r + 1)), (2 * r + 1, 1))
style.picture(
    plane, response, "sub-units on the edge response", signed=True, extent=(-r - 0.5, r + 0.5) * 2, alpha=0.6
)
plane.plot(0, 0, "k+")
degrees = np.arange(360)
for height, rho in enumerate(sorted(circles)):
    plane.add_patch(Circle((0, 0), rho, fill=False, color=style.GREY, lw=0.7))
    along = geometry.edge_response(settings.sigma, np.rint(rho * np.cos(np.radians(degrees))).astype(int))
    curve = height + 0.4 * along / response.max()
    walk.plot(degrees, curve, color=style.GREY, lw=1)
    for unit in (unit for unit in cell if unit.rho == rho):
        look = {"mfc": "white", "label": "centre-on"} if unit.polarity > 0 else {"label": "centre-off"}
        plane.plot(*unit.position(), "ko", ms=6, **look)
        walk.plot(unit.phi, curve[int(unit.phi)], "ko", ms=5, **look)
walk.set(
    xlabel="φ (degrees)",
    xticks=range(0, 361, 90),
    ylabel="circle's radius ρ (pixels)",
    title="the response along each circle",
)
walk.set_yticks(range(len(circles)), [f"{rho:.1f}" for rho in sorted(circles)])
style.shared_legend(fig)
page.figure(
    fig,
    f"The cell for σ = {settings.sigma:g}: {len(cell)} sub-units on {len(circles)} circles. The paper's Figure 2 shows the same construction for a smaller cell, of eight.",
    alt="Concentric circles over a vertical edge, with white dots in a column left of the edge and black dots in a column to its right.",
)

# %% [markdown]
# ## What a sub-unit computes
#
# A sub-unit is a pool of LGN cells. It averages their responses under a Gaussian $G_{\sigma'}$ centred on its own place. The pool widens with ρ, so the cell is strict near its centre and tolerant further out, where a contour may bend.
#
# $$
# s_{\delta,\sigma,\rho,\phi}(x,y)=\left(c^{\delta}_\sigma * G_{\sigma'}\right)(x+\rho\cos\phi,\;y+\rho\sin\phi) \tag{4}
# $$

# %% tags=["remove-input"]
page.source(reference.subunit_responses)

# %% tags=["hide-input"]
lgn = reference.lgn_response(photo, on)
centre_on = sorted((unit for unit in cell if unit.polarity > 0), key=lambda unit: unit.rho)
fig, axes = style.panels(1, 3, height=2.8)
for ax, unit in zip(axes, (centre_on[i] for i in (0, len(centre_on) // 2, -1)), strict=True):
    title = f"ρ = {unit.rho:.1f}, φ = {unit.phi:.0f}°, σ′ = {unit.blur_radius / 3:.1f}"
    style.picture(ax, reference.subunit_responses(lgn, unit, (0,))[0], title)
page.figure(
    fig,
    "Equation 4 for three centre-on sub-units, from the innermost to the outermost. Each is the centre-on map, blurred and shifted.",
    alt="Three copies of the photograph's centre-on response, increasingly blurred and displaced.",
)

# %% [markdown]
# ## What we found
#
# The procedure gives two columns of sub-units, one on each side of the edge. The paper says that every circle holds four. A circle too small to cross the two ridges of activity only touches them, and holds two. We count over the 17 scales of the paper's layer. This is a slip in the description, and does not affect the model.
#
# The paper's text also gives the inner Gaussian the larger width. Its equation 1 has them the right way round, and we follow the equation.

# %% tags=["hide-input"]
counts = [
    sum(unit.rho == rho for unit in geometry.push_cell(s))
    for s in DEFAULT_SIGMAS
    for rho in geometry.radii(s)
]
share = Estimate.exact(100 * np.mean(np.equal(counts, 4)))
page.findings(
    [claims.FOUR_PER_CIRCLE.judge(share, ".0f", note=f"{counts.count(2)} of {len(counts)} circles hold two.")]
)

# %% [markdown]
# ## What to try
#
# - Set `sigma` to 5. How far apart are the two columns now, and why?
# - Name a picture of your own as `image`. Which of its edges does the centre-on map show twice?
