"""The two-tower network, its baselines and controls, and their training."""

from neuroprior.vision.folders import load_image
from neuroprior.vision.models import MODELS, build_model
from neuroprior.vision.settings import TrainSettings
from neuroprior.vision.trained import evaluate, load_model
from neuroprior.vision.training import train

__all__ = ["MODELS", "TrainSettings", "build_model", "evaluate", "load_image", "load_model", "train"]
