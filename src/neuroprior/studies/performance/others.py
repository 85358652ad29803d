"""Benchmarks of the population network and of the stability tools, each against the obvious way."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from neuroprior.population import Population, descent, fit, starts
from neuroprior.population.readouts import General
from neuroprior.stability import LITERAL, Activation, Network
from neuroprior.stability.ensembles import draw_weights, gaussian_inputs
from neuroprior.studies.performance.timing import in_new_process, race, seconds, threads


class ExplicitQdn(General):
    """QDN as the paper writes it, on a basis of every product r_i r_j with i ≤ j."""

    def forward(self, counts: Tensor) -> Tensor:
        i, j = torch.triu_indices(*self.W.shape)
        basis = counts[:, i] * counts[:, j]
        twice = 1 + (i != j)
        return basis @ (twice * self.W[i, j]) / (1 + counts @ self.v + basis @ (twice * self.V[i, j]))


def qdn_iteration(repeats: int) -> dict[str, list[float]]:
    """One step on 10,000 trials, on one core. The explicit basis gets the same quick sampler."""
    population = Population()
    rng = np.random.default_rng(0)
    cpu = torch.device("cpu")
    ours = starts.started("qdn", population, "analytic", rng)
    explicit = ExplicitQdn(population.neurons, (3,))
    explicit.load_state_dict(ours.state_dict())

    def ten_steps(readout: Any, pool: int | None) -> Any:
        optimiser = descent.adam(readout, population, 1e-6, None)
        batches = descent.batches(population, 10_000, rng, cpu, pool)
        for _ in range((pool or 0) // 10_000):
            next(batches)

        def work() -> None:
            for _ in range(10):
                descent.descend(readout, optimiser, next(batches), soft=True)

        return work

    contenders = {
        "explicit basis": ten_steps(explicit, None),
        "fresh trials": ten_steps(ours, None),
        "trial pool": ten_steps(ours, 10**6),
    }
    with threads(1):
        return {name: [t / 10 for t in times] for name, times in race(contenders, repeats).items()}


def jacobians() -> dict[str, list[float]]:
    """1,000 Jacobians of a tanh network of depth 10 and width 128, in float64. The loop does a tenth, scaled up."""
    rng = np.random.default_rng(0)
    network = Network(draw_weights(LITERAL, 10, 128, rng), Activation("tanh"))
    x = gaussian_inputs(1000, 128, rng)
    loop = 10 * seconds(lambda: [torch.autograd.functional.jacobian(network, row) for row in x[:100]])
    return {"autograd loop": [loop], **race({"direct product": partial(network.jacobians, x)}, 3)}


def default_fits() -> dict[str, float]:
    """Seconds for `fit` on the CPU, with its test on a million trials."""
    return {name: seconds(partial(fit, name, device="cpu")) for name in ("lin", "quad", "qdn")}


def probe_resnet() -> dict[str, float]:
    """A new process that probes a ResNet-18 with 1,000 outputs at one 224 px image."""
    imports = "import torch, torchvision; from neuroprior.stability import probe"
    return in_new_process(f"{imports}; probe(torchvision.models.resnet18(), torch.rand(1, 3, 224, 224))")
