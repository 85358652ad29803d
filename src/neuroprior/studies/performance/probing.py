"""`probe` against a plain power iteration on published networks. It downloads them, and needs `transformers`."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import torch
from skimage import data
from torch import Tensor

from neuroprior.stability import probe
from neuroprior.studies.performance.timing import seconds

STARTS = 3
ACCURACY = 1e-3
MAX_STEPS = 500


def _networks() -> Iterator[tuple[str, Callable[[Tensor], Tensor], Tensor]]:
    import timm
    from transformers import AutoModel

    cat = (torch.from_numpy(data.chelsea()[38:262, 113:337]).permute(2, 0, 1)[None] / 255 - 0.45) / 0.225
    resnet = timm.create_model("resnet18.a1_in1k", pretrained=True)
    yield "ResNet-18, 224 px", resnet.eval().requires_grad_(False), cat
    dino = AutoModel.from_pretrained("facebook/dinov2-small", attn_implementation="eager").requires_grad_(
        False
    )
    yield "DINOv2's embedding, 224 px", lambda x: dino(x).pooler_output, cat
    gpt = AutoModel.from_pretrained("distilbert/distilgpt2", attn_implementation="eager").requires_grad_(
        False
    )
    tokens = torch.randint(1000, 5000, (1, 32), generator=torch.Generator().manual_seed(0))
    yield "DistilGPT2, 32 tokens", lambda x: gpt(inputs_embeds=x).last_hidden_state, gpt.wte(tokens)


def _power_iteration(function: Callable[[Tensor], Tensor], x: Tensor, seed: int) -> Iterator[float]:
    backward = torch.func.vjp(function, x)[1]
    vector = torch.randn(x.shape, generator=torch.Generator().manual_seed(seed))
    while True:
        image = torch.func.jvp(function, (x,), (vector / vector.norm(),))[1]
        (vector,) = backward(image)
        yield (vector.norm() / image.norm()).item()


def _time_both(function: Callable[[Tensor], Tensor], x: Tensor) -> dict[str, list[float]]:
    """The power iteration is told the answer, and stops the moment that it is near enough, which flatters it."""
    norm = probe(function, x, epsilons=()).spectral_norm.item()

    def iterate(seed: int) -> None:
        estimates = islice(_power_iteration(function, x, seed), MAX_STEPS)
        next(estimate for estimate in estimates if abs(estimate / norm - 1) < ACCURACY)

    return {
        "power iteration": [seconds(partial(iterate, seed)) for seed in range(STARTS)],
        "probe": [seconds(partial(probe, function, x, epsilons=(), seed=seed)) for seed in range(STARTS)],
        "probe with gains": [seconds(partial(probe, function, x))],
    }


def against_power_iteration() -> dict[str, Any]:
    """Seconds by network and method, from a few random starts."""
    return {name: _time_both(function, x) for name, function, x in _networks()}
