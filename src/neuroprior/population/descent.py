"""Gradient training: the supplement's rule on sampled labels, and Adam on soft targets."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from neuroprior.population.readouts import Polynomial
from neuroprior.population.task import Population, Trials


class Almeida(torch.optim.Optimizer):
    """Gradient descent with a rate for each weight, which grows while successive gradients agree in sign."""

    def __init__(self, parameters: Iterable[Tensor], lr: float, k: float = 0.01, gamma: float = 0.9) -> None:
        super().__init__(parameters, {"lr": lr, "k": k, "gamma": gamma})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                # In float32 the square of a small gradient underflows.
                state = self.state[weight]
                gradient = weight.grad.double()
                if not state:
                    state.update(
                        rate=torch.full_like(gradient, group["lr"]), last=0 * gradient, power=gradient**2
                    )
                state["power"].lerp_(gradient**2, 1 - group["gamma"])
                state["rate"] *= 1 + group["k"] * gradient * state["last"] / state["power"].clamp(min=1e-300)
                state["last"] = gradient
                weight -= state["rate"] * gradient


def batches(
    population: Population, size: int, rng: np.random.Generator, device: torch.device, pool: int | None = None
) -> Iterator[Trials]:
    """Endless batches: fresh ones, or random picks among as many as hold `pool` trials."""
    kept: dict[int, Trials] = {}
    while True:
        if pool is None:
            yield population.sample(size, rng, device)
            continue
        pick = len(kept) if len(kept) * size < pool else int(rng.integers(len(kept)))
        if pick not in kept:
            kept[pick] = population.sample(size, rng, device)
        yield kept[pick]


def descend(readout: nn.Module, optimiser: torch.optim.Optimizer, trials: Trials, soft: bool) -> None:
    """One step on the cross-entropy with the ideal posterior (`soft`) or, as in the paper, with the true category."""
    target = trials.log_odds.sigmoid() if soft else trials.narrow
    optimiser.zero_grad()
    binary_cross_entropy_with_logits(readout(trials.counts), target).backward()
    optimiser.step()


def adam(
    readout: nn.Module, population: Population, rate: float, denominator_rate: float | None
) -> torch.optim.Adam:
    """Adam moves every weight equally far, so QUAD's products, which are large, get a smaller rate."""
    rates = dict.fromkeys(("u", "v", "V"), denominator_rate or rate)
    if isinstance(readout, Polynomial):
        rates["W"] = rate / max(1.0, population.mean_counts().sum())
    groups = defaultdict(list)
    for name, weight in readout.named_parameters():
        symbol = name.removeprefix("parametrizations.").removesuffix(".original")
        groups[rates.get(symbol, rate)].append(weight)
    return torch.optim.Adam(
        [{"params": p, "lr": lr} for lr, p in groups.items()], betas=(0.9, 0.99), fused=True
    )
