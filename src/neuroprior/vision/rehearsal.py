"""Trying a model on one image before it trains, so that what cannot work is said at once and in one line."""

from collections.abc import Iterator
from contextlib import contextmanager

import psutil
import torch
from torch import Tensor, nn

from neuroprior.devices import autocast
from neuroprior.errors import UserError

_ADVICE = "lower batch_size or image_size"


def rehearse(model: nn.Module, image: Tensor, classes: int, batch_size: int, precision: str) -> None:
    """Check the model's output for a batch of one `image`, and that what a whole batch saves for its gradients fits."""
    saved: dict[int, int] = {}

    def count(tensor: Tensor) -> Tensor:
        saved[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    def bytes_saved(images: Tensor) -> int:
        saved.clear()
        with (
            torch.autograd.graph.saved_tensors_hooks(count, lambda tensor: tensor),
            autocast(images.device, precision),
        ):
            logits = model.eval()(images)
        if not isinstance(logits, Tensor) or logits.shape != (len(images), classes):
            found = tuple(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
            raise ValueError(f"it must return logits of shape {(len(images), classes)}, not {found}")
        return sum(saved.values())

    try:
        # The difference leaves out what does not grow with the batch, such as the weights.
        for_one = bytes_saved(image)
        per_image = bytes_saved(torch.cat([image, image])) - for_one
    except (RuntimeError, ValueError, AssertionError) as error:
        reason = str(error).partition("\n")[0]
        raise UserError(f"the model fails on images of {image.shape[-1]} px: {reason}") from error
    # The backward pass holds a layer's gradients beside what was saved.
    needed = 1.25 * batch_size * per_image
    if image.is_cpu and needed > (free := psutil.virtual_memory().available):
        raise UserError(
            f"a batch of {batch_size} at {image.shape[-1]} px needs about {needed / 1e9:.0f} GB of memory, "
            f"and {free / 1e9:.0f} GB is free; {_ADVICE}"
        )


@contextmanager
def explaining_memory_errors() -> Iterator[None]:
    """For the limits that `rehearse` cannot see: a GPU's, and a process's own."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate memory" in str(error):
            raise UserError(f"the run is out of memory; {_ADVICE}") from None
        raise
