# %% [markdown]
# (stability-probe)=
# # Probing any model
#
# `probe(model, inputs)` makes the measurements of the last chapters on any torch module. Here it compares two trained image classifiers: ResNet-18, and the tower that sees only through the CORF layer. {ref}`The manual <probe-manual>` has the details.

# %% tags=["parameters"]
epochs = 4
images = 6  # test images to probe
seed = 0
device = "auto"

# %% tags=["check", "hide-input"]
from neuroprior.studies.stability.settings import ProbeSettings

settings = ProbeSettings.from_notebook(globals())

# %% [markdown]
# First we train both on handwritten digits, at 16 pixels to keep it quick.

# %%
from tempfile import TemporaryDirectory

import torch

from neuroprior.vision import TrainSettings, load_model, train
from neuroprior.vision.data import load_data

recipe = settings.model_dump(exclude={"images"}) | {
    "image_size": 16,
    "batch_size": 32,
    "learning_rate": 0.02,
    "noise_images": 0,
}
models, accuracy = {}, {}
for name in ("corf4", "resnet18"):
    with TemporaryDirectory() as folder:
        accuracy[name] = train(TrainSettings(model=name, out=folder, **recipe))["test"]["accuracy"]
        models[name] = load_model(folder)

test = load_data(TrainSettings(**recipe), torch.device("cpu")).test
inputs, _ = next(iter(test.batches([list(range(settings.images))])))

# %% [markdown]
# ## One call

# %%
from neuroprior.stability import probe

reports = {name: probe(model, inputs) for name, model in models.items()}
reports["corf4"]

# %%
reports["resnet18"]

# %% tags=["hide-input"]
from neuroprior.evidence import page, style

for name, report in reports.items():
    page.figure(
        report.plot(),
        f"report.plot() for {name}, whose test accuracy is {accuracy[name]:.1%}. Bands span the images.",
        alt="Spectral norms in descending order, and gain against perturbation length for the worst and for random directions.",
    )

# %% [markdown]
# For a small ε the worst direction's gain is the spectral norm. The two part once the step leaves the region where the network is linear. A random direction in many dimensions hardly overlaps the few that matter, so noise understates the worst case by far.
#
# ## The most sensitive directions

# %% tags=["hide-input"]
shown = min(6, settings.images)
fig, axes = style.panels(3, shown, height=4.3, squeeze=False)
for i in range(shown):
    style.picture(axes[0, i], inputs[i].mean(0))
    for row, report in zip(axes[1:], reports.values(), strict=True):
        style.picture(row[i], report.directions[i].sum(0), f"{report.spectral_norm[i]:.3g}", signed=True)
for ax, title in zip(axes[:, 0], ("image", *reports), strict=True):
    ax.set_ylabel(title)
page.figure(
    fig,
    "The perturbation that moves the logits most, summed over colours, under its spectral norm. Its overall sign is arbitrary.",
    alt="Digits above two rows of red and blue perturbation patterns.",
)
page.say(**{f"{name}_norm": f"{report.spectral_norm.quantile(0.5):.3g}" for name, report in reports.items()})

# %% [markdown]
# ## What we found
#
# The median spectral norm is {glue:text}`corf4_norm` for the CORF tower and {glue:text}`resnet18_norm` for ResNet-18. That is one seed of each, and it depends on the scale of their logits, so it shows the tool and settles nothing about the models. Where an image is perfectly flat, CORF's geometric mean has a very steep foot, and its derivative there describes only the tiniest steps. The gain at a finite ε is then the better guide.
#
# ## What to try
#
# - Probe the layer alone: `probe(models["corf4"].corf, inputs[:1])`.
# - Add `0.02 * torch.randn_like(inputs)` to the images, so that no region is flat, and probe again.
