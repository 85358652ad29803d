# %% [markdown]
# (two-tower-results)=
# # Does the CORF tower help?
#
# {cite:t}`singh2023` report that the second tower adds 5 to 11 points of accuracy to a ResNet-18, and credit the biology of its first layer. This chapter sets our runs beside their Tables I and II, and then asks how much of any gain is the CORF layer's.
#
# Nothing is trained here. The chapter reads the records of {ref}`training runs <train>`: the book's own, and any that you add with `neuroprior build --results`. A cell without a record says "not run".

# %% tags=["parameters"]
results = ""  # a folder of your own run folders

# %% tags=["check", "hide-input"]
from neuroprior.evidence.parameters import WithResults

settings = WithResults.from_notebook(globals())

# %%
from neuroprior.studies.two_tower.results import ABLATIONS, Results

runs = Results.load(settings.results)

# %% [markdown]
# ## The two tables
#
# The paper trains for up to 2,000 epochs. Our *short schedule* is 12. A short run that reaches a published figure supports it, but one that falls short refutes nothing.
#
# Our runs keep the paper's optimiser, but {ref}`depart from it <two-tower-departures>` in other ways that bear on every result here. The Gaussians of equation 1 are normalised, equation 5 has a floor, and the pull is subtracted and rectified before the maximum. The head has a batch normalisation, and the rate warms up for one epoch.

# %% tags=["hide-input"]
import numpy as np

from neuroprior.evidence import page, style
from neuroprior.studies.two_tower import claims, intervals, plots, tables
from neuroprior.studies.two_tower.published import TITLES
from neuroprior.vision import MODELS

legend = "Percent on the test set. Our ± is the standard deviation over seeds."
page.table(tables.against_published(runs, "resnet18", "two_tower"), f"Table I. {legend}")
page.table(tables.against_published(runs, "corf4", "corf6"), f"Table II, the CORF tower alone. {legend}")
if commands := tables.missing_commands(runs, "resnet18", "two_tower", "corf4", "corf6"):
    page.text("These commands fill the cells that are not run:")
    page.command(*commands)

# %% [markdown]
# In the book's runs only one model reaches its published accuracy: ResNet-18 on CIFAR-100, with one seed. If 12 epochs suffice for that, the paper's largest gain may rest on a weak baseline. Dropping the ResNet costs {glue:text}`drop-resnet-cifar10` points on CIFAR-10 and {glue:text}`drop-resnet-cifar100` on CIFAR-100, in the direction that the paper reports. Two more convolutions change the CORF tower's accuracy by {glue:text}`depth-cifar10` and {glue:text}`depth-cifar100` points, where the paper gains 2 and 4. These four differences have one seed each, and the deeper tower may just need longer.
#
# ## Learning curves
#
# The paper says that the two-tower network "optimizes faster". We measure that as its lead in validation accuracy, averaged over the epochs of one schedule. The lead is per epoch and not per second: {ref}`a step of the whole network <performance>` costs several of the ResNet's. On CIFAR-10 the lead is {glue:text}`optimises-faster` points.
#
# The words may also mean that the training loss falls sooner, a reading that we added after seeing the curves. That lead is {glue:text}`optimises-faster-loss` hundredths of a nat. It is no credit to the layer: in the book's runs, the loss of the towers on plain pixels is lower still, at every epoch.

# %% tags=["hide-input"]
for dataset, title in TITLES.items():
    groups = [group for model in MODELS for group in runs.longest(dataset, model)]
    if not groups:
        continue
    fig, axes = style.panels(1, 2, height=3.2)
    for group in groups:
        for ax, curves in zip(
            axes, (100 * group.curve("val_accuracy"), group.curve("train_loss")), strict=True
        ):
            plots.over_seeds(ax, 1 + np.arange(curves.shape[1]), curves, group)
    axes[0].set(xlabel="epoch", ylabel="validation accuracy (%)")
    axes[1].set(xlabel="epoch", ylabel="training loss (nats)")
    style.shared_legend(fig, columns=3)
    page.figure(
        fig,
        f"{title}. Lines are means over seeds; where there are several, a band spans them.",
        alt=f"Validation accuracy and training loss on {title} against epoch, one line per model.",
    )

# %% [markdown]
# ## The controls
#
# The first contrast below is the paper's. The others take it apart: what does a second tower add when it reads plain pixels, and what does the CORF layer add to that?
#
# Runs with the same seed share their split and their order of batches, and all runs share the test images, so differences are paired both ways. A contrast uses only the seeds that both models have, so it need not equal the difference of two means in the tables. With $S$ seeds, $N$ images and a difference $d_{sn} \in \{-1, 0, 1\}$ in correctness, we take
#
# $$
# \operatorname{var} \bar d = \frac{\operatorname{var}_s \bar d_{s\cdot}}{S} + \frac{\operatorname{var}_n \bar d_{\cdot n}}{N}
# $$ (paired-variance)
#
# and Student's $t$ with Satterthwaite's degrees of freedom. Both terms hold the interaction of seed and image, so the interval errs on the wide side. With one seed the first term cannot be measured, so for accuracy we borrow it: the variance between seeds of the models that have three, scaled by $p(1-p)$ for accuracy $p$. That assumes that the other models, and CIFAR-100, vary alike. The interval over images alone says whether these two trained networks differ, but not whether two more would.

# %% tags=["hide-input"]
questions = {
    "The paper's gain": ("two_tower", "resnet18"),
    "A second tower, no biology": ("pixel_two_tower", "resnet18"),
    "CORF against colour pixels": ("two_tower", "pixel_two_tower"),
    "CORF against its own input": ("two_tower", "grey_two_tower"),
}
page.table(
    list(tables.contrasts(runs, questions)),
    "Differences in test accuracy, in points, with 95% intervals. Each is a finding at its number of epochs only.",
)
if commands := tables.missing_commands(
    runs, "pixel_two_tower", "grey_two_tower", datasets=("cifar10", "cifar100")
):
    page.text("These commands add the controls that are not run:")
    page.command(*commands)

# %% [markdown]
# On CIFAR-10, then, `two_tower` differs from `resnet18` by {glue:text}`gain-accuracy-cifar10` points, and from `pixel_two_tower` by {glue:text}`control-pixel`. Only a positive second figure would credit the layer. A negative one need not blame its model of the cell, because the layer also discards colour. The grey control discards it too, and against that the difference is {glue:text}`control-grey` points: this is what the layer itself does to accuracy. These are findings at the table's number of epochs, and the order could change with longer training.
#
# On CIFAR-100 the gain over `resnet18` is {glue:text}`gain-accuracy-cifar100` points. That is one seed on the short schedule, so it refutes nothing, but its order is the same: the tower helps, and it helps more on colour pixels.
#
# ## Taking the layer apart
#
# Three more runs change the layer of `corf4`, where no ResNet can make up for it: the layer {ref}`as the paper prints it <corf-push-pull>`, the layer without its pull, and σ and k without weight decay. A fourth gives `two_tower` the printed layer. *Printed* means equation 1 as it stands and the maximum first; it keeps our floor under equation 5. A run of yours with changed settings joins them if the same model, data and schedule also have a run without the changes.

# %% tags=["hide-input"]
page.table(
    tables.ablations(runs),
    "Changed settings against the paper's recipe: paired differences in points, as for the controls.",
)
page.say(**{name: f"{intervals.accuracy(runs, *runs.ablation(name)) * 100:+.1f}" for name in ABLATIONS})
page.say(literal_two_tower=f"{intervals.accuracy(runs, *runs.ablation('literal', 'two_tower')) * 100:+.1f}")

# %% [markdown]
# Removing the pull changes accuracy by {glue:text}`no_pull` points, so the inhibition that the layer is named for adds little at this budget. Removing the decay changes it by {glue:text}`no_decay`. The printed layer changes it by {glue:text}`literal`, and that of `two_tower` by {glue:text}`literal_two_tower`. So there is no sign that our reading of the layer costs the paper its result. The book has one seed of each.
#
# ## Another backbone
#
# The paper expects any deep network to gain from the CORF tower. We try one other, the three convolutions of `small`, on 500 training images with three seeds. The tower changes its accuracy by {glue:text}`any-deep-network` points; the verdict below sets that beside the same tower on pixels. So small a test says little about deep networks on a whole data set.
#
# ## Every run
#
# Runs are averaged only if they share their settings and their data. The float type may differ, as it follows the hardware, so the spread over seeds includes any effect of it. Other settings, other data and the controls all appear here, and only the paper's recipe on a full data set decides a verdict.

# %% tags=["hide-input"]
page.table(tables.every_group(runs), legend)
page.table(tables.every_run(runs), "The runs behind the averages. Accuracy is in percent on the test set.")
page.table(tables.failures(runs), "Failed runs, which are in no average.")

# %% [markdown]
# ## What we found
#
# An accuracy must reach the published mean less its published spread. A gain must reach the published gain less the two spreads, added in quadrature. The longest schedule that covers a comparison decides it. A schedule can refute a comparison only if it is longer than the short one, and our ResNet-18 reaches its published accuracy on it.

# %% tags=["hide-input"]
page.findings([*claims.table_findings(runs), *claims.comparison_findings(runs)])

# %% [markdown]
# ## What to try
#
# - `neuroprior sweep sweeps/tables.yml` repeats the book's runs. See {ref}`sweeps`.
# - Add seeds to that file's last three runs. Does the pull add anything beyond the spread over seeds?
# - With a GPU, run `sweeps/long.yml`. Does the gap between the models close as they converge?
