# %% [markdown]
# # Trial

# %% tags=["parameters"]
dataset = "digits"  # a folder of class folders, or a data set that the train notebook knows
data_dir = ""  # a local copy of a named data set
fronts = ("pixels", "standardised", "v1")
on = ("corruptions",)  # any of corruptions, attack and jacobian; clean accuracy is always measured
train_images = 200  # a class-balanced subset; None takes them all
epochs = 20
image_size = None
scored_on = "test"  # val while you are still designing
seed = 0
device = "auto"
out = ""  # the run folder; by default one under runs/

# %% tags=["check", "hide-input"]
from neuroprior.studies.fronts.settings import TrialSettings

settings = TrialSettings.from_notebook(globals())

# %%
from neuroprior.studies.fronts.trial import run_trial

record = run_trial(settings)
