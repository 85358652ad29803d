"""The shallow tower's block against PyTorch's own layers, run one after another."""

from copy import deepcopy

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.optim.swa_utils import update_bn

from neuroprior.vision.blocks import ConvBlock


def block_and_layers(seed=0):
    """A block with gains of both signs, and a copy of it as a plain sequence."""
    torch.manual_seed(seed)
    block = ConvBlock.of(2, 6, 3).double()
    with torch.no_grad():
        block[1].weight.copy_(torch.tensor([1, -1, 0.3, -0.3, 2, -2]))
        block[1].bias.normal_()
    return block, nn.Sequential(*deepcopy(block))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.integers(0, 99),
    st.integers(1, 3),
    st.integers(2, 9),
    st.integers(2, 9),
    st.sampled_from([torch.contiguous_format, torch.channels_last]),
)
def test_a_training_step_has_the_same_values_gradients_and_statistics(seed, batch, height, width, layout):
    block, layers = block_and_layers(seed)
    maps = (
        (3 + torch.randn(batch, 2, height, width).double()).contiguous(memory_format=layout).requires_grad_()
    )
    weights = torch.randn(batch, 6, height // 2 + 1, width // 2 + 1).double()

    def step(module):
        out = module(maps)
        return out, torch.autograd.grad(out, [maps, *module.parameters()], weights), module.state_dict()

    torch.testing.assert_close(step(block), step(layers))


def test_second_derivatives_match_finite_differences():
    block, _ = block_and_layers()
    assert torch.autograd.gradgradcheck(block, torch.randn(2, 2, 3, 3).double().requires_grad_())


@pytest.mark.parametrize("use", [lambda m, x: m[1].eval(), lambda m, x: update_bn([x, 2 * x], m)])
def test_frozen_and_recalibrated_statistics_act_as_in_pytorch(use):
    block, layers = block_and_layers()
    maps = torch.randn(4, 2, 5, 5).double()
    use(block, maps)
    use(layers, maps)
    torch.testing.assert_close((block(maps), block.state_dict()), (layers(maps), layers.state_dict()))
    torch.testing.assert_close(block[:2](maps), layers[:2](maps))
