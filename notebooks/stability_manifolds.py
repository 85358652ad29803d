# %% [markdown]
# (stability-manifolds)=
# # Manifolds and kernels
#
# The Jacobian describes one input at a time. The paper also asks whether a network keeps the shape of a whole set of inputs {cite:p}`stability`. It draws 1,000 points from a curved sheet with two coordinates $s$, turns it at random into the input space, and adds noise ξ of size 0.1:
#
# $$
# x=U\,(s_1,\;s_2,\;s_1s_2,\;0,\dots,0)^\top+\xi .
# $$
#
# The paper calls this a spiral, and does not say whether 0.1 is the size of the noise in each coordinate or of its whole length, which is eleven times less. We take the first.

# %% tags=["parameters"]
standardise = "unit"  # unit, centre or none
gain = 2.0  # the weights' variance times the width
noise = "coordinate"  # the manifold's noise of 0.1 is per coordinate, or in norm
weights = "gaussian"  # or orthogonal
depths = (3, 5, 8, 10)
width = 128
networks = 12  # in each ensemble
seed = 0

# %% tags=["check", "hide-input"]
from neuroprior.studies.stability.settings import ManifoldSettings

settings = ManifoldSettings.from_notebook(globals())

# %%
from functools import partial

from neuroprior.stability import ACTIVATIONS
from neuroprior.studies.stability import manifolds

raw = settings.ensemble.under(standardise="none")
ensembles = {settings.label: settings.ensemble, "Raw": raw}


def survey(ensemble, name):
    return ensemble.measure(name, partial(manifolds.through, width=ensemble.width, reading=ensemble))


found = {
    label: {name: survey(ensemble, name) for name in ACTIVATIONS} for label, ensemble in ensembles.items()
}

# %% tags=["hide-input"]
import numpy as np
import torch

from neuroprior.evidence import page, style
from neuroprior.stability import Activation, Network, theory
from neuroprior.stability.ensembles import draw_weights, gaussian_inputs
from neuroprior.studies.stability import claims
from neuroprior.studies.stability.summaries import all_depths, deepest, over_networks

depth, width, label = settings.ensemble.depths[-1], settings.ensemble.width, settings.label
fig, axes = style.panels(2, 4, height=4.1)
for row, (reading, ensemble) in zip(axes, ensembles.items(), strict=True):
    rng = np.random.default_rng(settings.seed)
    (s, x), matrices = (
        manifolds.latent_manifold(width, ensemble, rng),
        draw_weights(ensemble, depth, width, rng),
    )
    views = {"input": x} | {
        name: Network(matrices, Activation(name, ensemble.standardise))(x) for name in ACTIVATIONS
    }
    for ax, (title, points) in zip(row, views.items(), strict=True):
        ax.scatter(
            *torch.linalg.svd(points - points.mean(0), full_matrices=False).U[:, :2].T, c=s[:, 0], s=3, lw=0
        )
        ax.set(title=title, xticks=[], yticks=[])
    row[0].set_ylabel(reading)
page.figure(
    fig,
    f"The first two principal components of the sheet, before and after {depth} layers, coloured by s₁.",
    alt="Point clouds with a colour gradient, blurred or folded by the networks to different degrees.",
)

# %% [markdown]
# ## Three measures
#
# *Distance correlation* is Pearson's correlation between distances among inputs and among outputs. *Distortion* is the mean relative change in a distance. As the paper defines it, it mostly measures the overall scale: a perfect copy twice as large scores 1. So we also give it with the mean scale divided out. The *participation ratio* counts the dimensions in use.


# %% tags=["hide-input"]
def field(reading, name):
    return {
        activation: values[..., manifolds.Geometry._fields.index(name)]
        for activation, values in found[reading].items()
    }


def below_relu(reading):
    ratios = field(reading, "participation")
    return {name: 100 * (1 - ratios[name] / ratios["ReLU"]) for name in ACTIVATIONS[1:]}


stated = f"{label}, depth {depth}"
correlation = {
    stated: deepest(field(label, "correlation")),
    "Mean over depths": all_depths(field(label, "correlation")),
    "Raw, mean over depths": all_depths(field("Raw", "correlation")),
}
distortion = {
    stated: deepest(field(label, "distortion")),
    "Scale-free": deepest(field(label, "scale_free_distortion")),
    "Raw, mean over depths": all_depths(field("Raw", "distortion")),
    "The same, scale-free": all_depths(field("Raw", "scale_free_distortion")),
}
participation = {
    stated: deepest(below_relu(label)),
    f"Raw, depth {depth}": deepest(below_relu("Raw")),
    f"Raw, depth {settings.ensemble.depths[0]}": deepest(
        {name: values[:1] for name, values in below_relu("Raw").items()}
    ),
}
page.table(
    claims.CORRELATION.table(correlation),
    f"Distance correlation, with 95% intervals over {settings.ensemble.networks} networks.",
)
page.table(claims.DISTORTION.table(distortion), "Distortion.")
page.table(
    claims.PARTICIPATION.table(participation),
    "How far the participation ratio is below ReLU's, in percent. A negative value is above it.",
)

# %% [markdown]
# ## What would a null score?
#
# Under the raw reading the bounded activations do keep distances better. Is boundedness the cause? Raw ReLU has a positive mean, which makes all its outputs alike as depth grows. So we add a ReLU that is merely centred, a network with no activation at all, and outputs that have nothing to do with the inputs.


# %% tags=["hide-input"]
def unrelated(network, rng, ensemble):
    return manifolds.through(lambda x: gaussian_inputs(*x.shape, rng), rng, width, ensemble)


for reading, ensemble in ensembles.items():
    nulls = found[reading] | {
        "ReLU, centred only": survey(ensemble.under(standardise="centre"), "ReLU"),
        "linear": survey(ensemble, "linear"),
        "unrelated outputs": ensemble.under(depths=(1,)).measure(
            "linear", partial(unrelated, ensemble=ensemble)
        ),
    }
    titles = {"Correlation": 0, "Scale-free distortion": 2, "Participation ratio": 3}
    page.table(
        [
            {"Map": name}
            | {title: f"{over_networks(values[..., i].mean(0)):.2f}" for title, i in titles.items()}
            for name, values in nulls.items()
        ],
        f"{reading}, mean over depths.",
    )

# %% [markdown]
# With noise in every coordinate, all inputs are nearly the same distance apart, and even unrelated outputs have a low distortion. That measure is informative only beside its null.
#
# ## The kernel
#
# Stability would be worthless if it came from smoothing everything away. The paper checks this with the kernel $K(x,x')=\mathbb E[f(x)f(x')]$ of an infinitely wide network, and its alignment with a Laplace kernel. Our null is the identity matrix: a network that relates no input to any other.


# %% tags=["hide-input"]
def alignments(x, ensemble):
    kernels = {name: theory.kernel(x, name, ensemble, depth) for name in ACTIVATIONS} | {
        "the identity matrix": torch.eye(len(x)).to(x)
    }
    return {name: theory.alignment(kernel, theory.laplace_kernel(x)) for name, kernel in kernels.items()}


rngs, aligned = [np.random.default_rng([settings.seed, i]) for i in range(4)], {}
for reading, ensemble in ensembles.items():
    aligned[f"{reading}, Gaussian inputs"] = [
        alignments(gaussian_inputs(100, width, rng), ensemble) for rng in rngs
    ]
    aligned[f"{reading}, the sheet"] = [
        alignments(manifolds.latent_manifold(width, ensemble, rng, 100)[1], ensemble) for rng in rngs
    ]
aligned = {
    title: {name: np.array([[draw[name] for draw in draws]]) for name in draws[0]}
    for title, draws in aligned.items()
}
page.table(
    [
        {"Kernel": name} | {title: f"{deepest(values)[name]:.3f}" for title, values in aligned.items()}
        for name in (*ACTIVATIONS, "the identity matrix")
    ],
    f"Centred alignment with the Laplace kernel at depth {depth}, with 95% intervals over {len(rngs)} draws of 100 inputs.",
)

# %% [markdown]
# Gaussian inputs in many dimensions are all about equally far apart, so the Laplace kernel is itself close to the identity, and a high alignment says little. The sheet is the harder test.
#
# ## What we found
#
# Each of these measures is informative only beside its null, and each depends on choices that the paper leaves open. {ref}`The verdicts <stability-readings>` weigh these figures under every reading.

# %% [markdown]
# ## What to try
#
# - Set `noise` to `norm`. How near do the raw correlations then come to the published ones?
