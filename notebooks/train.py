# %% [markdown]
# (train)=
# # Train a network
#
# This notebook trains one model on one data set with the recipe of section V of {cite:t}`singh2023`, and writes the record that the other chapters read. Every training run in this book is this notebook with other parameters:
#
# ```shell
# neuroprior run train -p dataset cifar10 -p model two_tower -p seed 1
# ```
#
# By default it trains on scikit-learn's handwritten digits, which need no download. {ref}`training` describes the parameters, and how to use your own images.

# %% tags=["parameters"]
dataset = "digits"  # digits, cifar10, cifar100, imagenet100, or a folder of class folders
data_dir = ""  # a local copy of cifar10, cifar100 or imagenet100
model = "two_tower"  # resnet18, two_tower, corf4, corf6, pixel_two_tower or grey_two_tower
epochs = 12
seed = 0
device = "auto"  # CUDA when there is one
out = ""  # the run folder; by default one under runs/
front = None  # pixels, grey or corf; by default the model's own
backbone = None  # by default resnet18
image_size = None  # 32, or 224 for imagenet100
flip = None  # mirror training images; by default all but digits
batch_size = 128
learning_rate = 0.2
momentum = 0.9
weight_decay = 5e-4
warmup_epochs = 1
patience = 200  # stop after this many epochs without a lower validation loss
precision = "auto"  # bfloat16 where the hardware has it, else float32
noise_images = 2000  # test images in the noise sweep; 0 skips it
k = 1.8  # initial strength of the pull
learn_k = True
decay_corf = True  # weight decay on sigma and k too
beta = 8.0
floor = 1e-6
max_first = False  # maximum over orientations before the subtraction
normalise = True  # False is equation 1 as printed

# %% tags=["check"]
from neuroprior.vision import TrainSettings

settings = TrainSettings.from_notebook(globals())

# %% [markdown]
# ## Training
#
# A fifth of the training images is held out, and the weights with the lowest loss on them are kept. The test set is used once, at the end. A checkpoint is written after every epoch: if the run is interrupted, the same command continues it.

# %%
from neuroprior.vision import train

record = train(settings)

# %% tags=["hide-input"]
import numpy as np

from neuroprior.evidence import page, style
from neuroprior.studies.two_tower.published import METRICS

config, history, test = record["config"], record["history"], record["test"]
counts = record["provenance"]["data"]["images"]
outcomes = {
    "ok": f"The weights of epoch {record['best_epoch']} were kept.",
    "chance": "On the validation images it is not significantly better than chance, so no table will count this run.",
    "diverged": "The loss diverged, so no table will count this run. Try a lower learning rate.",
}
page.text(
    f"{config['model']}, with {record['parameter_count']:,} parameters, trained for {len(history)} epochs on "
    f"{counts['train']:,} images of {config['dataset']} in {sum(row['seconds'] for row in history):,.0f} s. "
    + outcomes[record["status"]]
)

fig, (loss, accuracy) = style.panels(1, 2)
column = {name: [row[name] for row in history] for name in (history[0] if history else ())}
for split, label in (("train", "training, augmented"), ("val", "validation")) if history else ():
    loss.semilogy(column["epoch"], column[f"{split}_loss"], ".-", label=label)
    accuracy.plot(column["epoch"], 100 * np.array(column[f"{split}_accuracy"]), ".-")
loss.set(xlabel="epoch", ylabel="cross-entropy (nats)")
accuracy.set(xlabel="epoch", ylabel="accuracy (%)")
style.shared_legend(fig)
page.figure(
    fig,
    "Learning curves. While the learning rate is high, batch normalisation's running statistics lag behind the weights, so validation can trail training by far.",
    alt="Loss and accuracy against epoch, on the training and the validation images.",
)

# %% [markdown]
# ## The test set
#
# Precision, recall and F1 are computed for each class and then averaged.

# %% tags=["hide-input"]
if test:
    scores = {title: f"{100 * test[name]:.1f}" for name, title in METRICS.items()}
    page.table([scores], f"Percent, on {counts['test']:,} test images.")
    labels, predictions = np.array(test["labels"]), np.array(test["predictions"])
    recall = {label: np.mean(predictions[labels == label] == label) for label in np.unique(labels)}
    hardest = [
        {
            "Class": record["classes"][label],
            "Test images": np.sum(labels == label),
            "Recall (%)": f"{100 * recall[label]:.1f}",
        }
        for label in sorted(recall, key=recall.get)[:5]
    ]
    page.table(hardest, "The classes with the lowest recall.")

# %% [markdown]
# ## What to try
#
# - Set `model` to `pixel_two_tower`. It is the same network without the CORF layer.
# - Set `k` to 0 and `learn_k` to `False` to take the pull away.
# - Give the run folder to `neuroprior build --results`, and the run appears in {ref}`the tables <two-tower-results>`.
