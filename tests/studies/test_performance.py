import numpy as np
import torch

from neuroprior.population import Population, starts
from neuroprior.studies.performance import timing
from neuroprior.studies.performance.others import ExplicitQdn


def test_the_explicit_basis_computes_the_same_network():
    population, rng, explicit = Population(), np.random.default_rng(0), ExplicitQdn(41, (3,))
    ours, counts = starts.started("qdn", population, "analytic", rng), population.sample(50, rng).counts
    explicit.load_state_dict(ours.state_dict())
    torch.testing.assert_close(explicit(counts), ours(counts), rtol=1e-4, atol=1e-4)


def test_a_new_processes_memory_is_its_own():
    idle, busy = (timing.in_new_process(code)["gigabytes"] for code in ("pass", "x = b'1' * 200_000_000"))
    assert idle < 0.1
    assert 0.2 < busy < 0.3
