"""The two-tower network, its baselines and controls, and the tools to train, use and compare any network."""

from neuroprior.vision.comparison import Comparison, compare
from neuroprior.vision.decoding import load_image
from neuroprior.vision.models import MODELS, build_model
from neuroprior.vision.settings import TrainSettings
from neuroprior.vision.trained import evaluate, load_model, predict
from neuroprior.vision.training import train

__all__ = [
    "MODELS",
    "Comparison",
    "TrainSettings",
    "build_model",
    "compare",
    "evaluate",
    "load_image",
    "load_model",
    "predict",
    "train",
]
