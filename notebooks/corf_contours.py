# %% [markdown]
# # From responses to contours
#
# A cell's response is a soft band along each edge. How does that become a line drawing?
#
# **In short.** Keep only the crest of each band, and then follow the crests that are strong somewhere. Both steps are borrowed from Canny's classic edge detector. Together they are [find_contours](../book/manual/api.md#neuroprior.corf), and the command
#
# ```shell
# neuroprior contours photo.jpg -o contours.png
# ```

# %% tags=["parameters"]
image = "camera"  # camera, astronaut, chelsea, coffee, coins, or the path of a picture
sigma = 2.2  # the LGN cells' scale, in pixels
beta = 8.0  # how much wider the pull cell is, in pixels
k = 1.8  # the strength of its inhibition
high = 0.2  # a contour must reach this share of the strongest ridge
seed = 0  # for the noise

# %% tags=["check", "hide-input"]
from neuroprior.studies.corf.settings import TracingSettings

settings = TracingSettings.from_notebook(globals())

# %%
from neuroprior.corf import contours
from neuroprior.studies.corf import stimuli

photo = stimuli.photograph(settings.image, longest_side=512)
high = settings.high
response, direction = contours.corf_response(photo.numpy(), settings.sigma, settings.k, settings.beta)
ridges = contours.thin(response, direction)
lines = contours.trace(ridges, high)

# %% [markdown]
# ## Thinning
#
# At each pixel one of the 12 orientations won. Step one pixel each way across that orientation. If either neighbour responds more, this pixel is on the slope of the band, and is dropped. What remains is the ridge.

# %% tags=["remove-input"]
import numpy as np

from neuroprior.evidence import page, style
from neuroprior.studies.corf import detectors

page.source(contours.thin)

# %% [markdown]
# ## Hysteresis
#
# One threshold must either break faint contours or admit faint clutter. Two do better: a contour has to reach the high one somewhere, and may then continue wherever it stays above the low one, which is half as high.

# %% tags=["remove-input"]
page.source(contours.hysteresis)

# %% tags=["hide-input"]
stages = {
    "response": response,
    "thinned": np.sqrt(ridges),
    "the high threshold alone": ridges >= high * ridges.max(),
    "hysteresis": lines,
}
fig, axes = style.panels(2, 2, height=7.6)
for ax, (title, values) in zip(axes.flat, stages.items(), strict=True):
    style.picture(ax, values, title, cmap="gray_r")
page.figure(
    fig,
    f"The steps, dark on white. The high threshold is {high:.0%} of the strongest ridge.",
    alt="The photograph's soft edge response, its thin ridges, a broken line drawing, and a more complete one.",
)

# %% [markdown]
# ## Four detectors, one pipeline
#
# Any oriented response can go through the same two steps: the model with its inhibition and without, a bank of [Gabor filters](corf_neuron.ipynb), or the image's gradient, as in Canny's detector. Here all four use the same scale and threshold, which flatters none and suits none perfectly.

# %% tags=["hide-input"]
noisy = stimuli.noisy(photo, 0.1, np.random.default_rng(settings.seed))
fig, axes = style.panels(2, 4, height=4.2)
for row, stimulus, label in zip(axes, (photo, noisy), ("clean", "noise of sd 0.1"), strict=True):
    for ax, method in zip(row, detectors.METHODS, strict=True):
        found = detectors.ridges(method, stimulus.numpy(), settings.sigma, settings.k, settings.beta)
        style.picture(ax, contours.trace(found, high), method, cmap="gray_r", vmax=0.6)
    row[0].set_ylabel(label)
page.figure(
    fig,
    f"Contours at σ = {settings.sigma:g}.",
    alt="Line drawings of the photograph by four detectors, without and with noise.",
)

# %% [markdown]
# ## What we found
#
# The inhibition decides what counts as a contour: it keeps an edge with calm on both sides, and drops an edge among others. Whether people draw the same distinction is a question for [the benchmark](corf_benchmark.ipynb), where each detector gets its own best settings.
#
# ## What to try
#
# - Name a picture with fur or foliage as `image`, and compare `k` = 0 with `k` = 1.8.
# - Run [the command](../book/manual/contours.md) on a large photograph with `--sigma 5`, and then with `--size 800`.
