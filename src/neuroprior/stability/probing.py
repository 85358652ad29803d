"""Measuring how sensitive any torch module is to its input."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import cached_property

import numpy as np
import torch
from scipy.sparse.linalg import LinearOperator, svds
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._pytree import tree_leaves

from neuroprior.stability.report import Report
from neuroprior.stability.sensitivity import effective_rank

MAX_ENTRIES = 2**23
MAX_PASSES = 1024
RANDOM_DIRECTIONS = 4


class _Jacobian:
    """The Jacobian at one input, as products with flat vectors. One graph serves them all."""

    def __init__(self, function: Callable[[Tensor], Tensor], x: Tensor) -> None:
        self.x = x.clone().requires_grad_()
        self.y = function(self.x)
        if not self.y.requires_grad:
            raise ValueError("the model's output has no gradient with respect to its input")
        self.shape = len(self.y), self.x.numel()

    def transposed_times(self, u: Tensor, create_graph: bool = False) -> Tensor:
        return torch.autograd.grad(self.y, self.x, u, retain_graph=True, create_graph=create_graph)[
            0
        ].flatten()

    @cached_property
    def _transposed(self) -> tuple[Tensor, Tensor]:
        u = torch.zeros_like(self.y, requires_grad=True)
        return self.transposed_times(u, create_graph=True), u

    def times(self, v: Tensor) -> Tensor:
        # Jᵀu is linear in u, so its own backward pass is J v.
        return torch.autograd.grad(*self._transposed, v, retain_graph=True)[0]

    def matrix(self) -> Tensor:
        """All of it, by rows or, if those are too many, by columns."""
        if self.shape[0] <= max(MAX_PASSES, self.shape[1]):
            return torch.stack([self.transposed_times(u) for u in torch.eye(self.shape[0]).to(self.y)])
        return torch.stack([self.times(v) for v in torch.eye(self.shape[1]).to(self.x)], dim=1)

    def largest(self, rng: np.random.Generator) -> tuple[float, Tensor]:
        """The largest singular value and its input direction, by Lanczos iteration."""
        start = torch.from_numpy(rng.normal(size=self.shape[1])).to(self.x)
        # ARPACK fails on a zero matrix, and squaring a tiny one would underflow.
        size = _finite(self.times(start)).double().norm().item()
        if size == 0:
            return 0.0, start / start.norm()

        def wrap(product: Callable[[Tensor], Tensor], like: Tensor) -> Callable[[np.ndarray], np.ndarray]:
            return lambda v: product(torch.tensor(v.ravel()).to(like)).double().numpy(force=True) / size

        operator = LinearOperator(
            self.shape, wrap(self.times, self.x), wrap(self.transposed_times, self.y), dtype=float
        )
        # svds squares its tolerance.
        _, value, direction = svds(operator, k=1, tol=3e-3, v0=rng.normal(size=min(self.shape)))
        return value.item() * size, torch.tensor(direction[0].copy()).to(self.x)


def _finite(values: Tensor) -> Tensor:
    if not values.isfinite().all():
        raise ValueError("the model's output or its derivative is not finite at one of the inputs")
    return values


def _frozen_copy(model: nn.Module) -> nn.Module:
    """Measuring a copy protects whatever state the model keeps, in buffers or anywhere else."""
    # deepcopy refuses tensors with a history, which pruning and weight normalisation leave on modules.
    held = (
        leaf for module in model.modules() for leaf in tree_leaves(vars(module)) if isinstance(leaf, Tensor)
    )
    copy = deepcopy(model, {id(tensor): tensor.detach().clone() for tensor in held if not tensor.is_leaf})
    copy.eval()
    halves = any(p.dtype in (torch.float16, torch.bfloat16) for p in copy.parameters())
    return (copy.float() if halves else copy).requires_grad_(False)


def _checked(inputs: Tensor, model: nn.Module) -> Tensor:
    batch = torch.as_tensor(inputs).detach().clone()
    if batch.ndim < 2 or not batch.numel():
        raise ValueError(f"inputs must be a batch of shape (n, ...) with n > 0, not {tuple(batch.shape)}")
    if not batch.is_floating_point():
        raise TypeError(f"inputs must be floats to be perturbed, not {batch.dtype}")
    if not batch.isfinite().all():
        raise ValueError("inputs must be finite")
    like = next((t for t in (*model.parameters(), *model.buffers()) if t.is_floating_point()), None)
    return batch.to(torch.promote_types(batch.dtype, torch.float32)) if like is None else batch.to(like)


def _gains(function: Callable[[Tensor], Tensor], x: Tensor, directions: Tensor, epsilons: Tensor) -> Tensor:
    """‖f(x + εu) − f(x)‖ / ε: (directions, epsilons)."""
    with torch.no_grad():
        centre = function(x)
        moved = [
            [(function(x + e * u.view_as(x)) - centre).double().norm().item() for e in epsilons.tolist()]
            for u in directions
        ]
    return torch.tensor(moved, dtype=torch.float64) / epsilons


def probe(
    model: nn.Module,
    inputs: Tensor,
    *,
    epsilons: Sequence[float] | None = None,
    matrix_free: bool | None = None,
    seed: int = 0,
) -> Report:
    """Measure a model's Jacobian at each input, in evaluation mode. The model is left untouched.

    Args:
        model: Takes a batch, and returns a tensor or any nest of tensors.
        inputs: A batch of floats. Each is run on its own.
        epsilons: Lengths of the finite perturbations. By default 10⁻³ to 1 times the inputs' typical length.
        matrix_free: Whether to iterate on products and never form the Jacobian, which gives up the effective
            rank. By default, when the Jacobian is large.
        seed: For the random directions.
    """
    rng = np.random.default_rng(seed)
    # The fused attention and cuDNN kernels cannot be differentiated twice, or in evaluation mode.
    plain_kernels = sdpa_kernel(SDPBackend.MATH), torch.backends.cudnn.flags(enabled=False)
    with (
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.random.fork_rng(),
        plain_kernels[0],
        plain_kernels[1],
    ):
        copy = _frozen_copy(model)
        batch = _checked(inputs, copy)
        typical = batch.flatten(1).double().norm(dim=1).mean().item() or 1.0
        lengths = torch.tensor(
            typical * np.geomspace(1e-3, 1, 7) if epsilons is None else epsilons, dtype=torch.float64
        )
        if lengths.ndim != 1 or not len(lengths) or not (lengths.isfinite() & (lengths > 0)).all():
            raise ValueError(f"epsilons must be one or more positive numbers, not {epsilons}")

        def function(x: Tensor) -> Tensor:
            with torch.autocast(x.device.type, enabled=False):
                leaves = tree_leaves(copy(x[None].clone()))  # a clone, as the model may work in place
            outputs = [
                leaf.flatten() for leaf in leaves if isinstance(leaf, Tensor) and leaf.is_floating_point()
            ]
            if not outputs:
                raise ValueError("the model's output holds no tensor of floats")
            return torch.cat(outputs)

        norms, directions, ranks, gains = [], [], [], []
        for x in batch:
            jacobian = _Jacobian(function, x)
            _finite(jacobian.y)
            small, large = sorted(jacobian.shape)
            too_large = small > MAX_PASSES or small * large > MAX_ENTRIES
            if small > 2 and (too_large if matrix_free is None else matrix_free):
                norm, direction = jacobian.largest(rng)
            else:
                _, values, rows = torch.linalg.svd(
                    _finite(jacobian.matrix()).cpu().double(), full_matrices=False
                )
                norm = values[0].item()
                direction = rows[0].to(x, copy=True)
                ranks.append(effective_rank(values))
            random = torch.from_numpy(rng.normal(size=(RANDOM_DIRECTIONS, x.numel()))).to(x)
            along = torch.cat([direction[None], -direction[None], random / random.norm(dim=1, keepdim=True)])
            norms.append(norm)
            directions.append(direction.view_as(x).cpu())
            gains.append(_gains(function, x, along, lengths))
        measured = torch.stack(gains)
        return Report(
            spectral_norm=torch.tensor(norms, dtype=torch.float64),
            directions=torch.stack(directions),
            effective_rank=torch.stack(ranks) if len(ranks) == len(norms) else None,
            epsilons=lengths,
            worst_gain=measured[:, :2].amax(1),
            random_gain=measured[:, 2:].square().mean(1).sqrt(),
        )
