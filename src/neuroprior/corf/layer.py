"""The push-pull CORF layer."""

import math
from collections.abc import Iterable
from importlib import import_module
from typing import Literal, get_args

import torch
from torch import Tensor, nn
from torch.autograd.forward_ad import unpack_dual

from neuroprior.corf.plan import Options, make_plan

DEFAULT_SIGMAS = tuple(1 + i / 4 for i in range(17))
MIN_SIGMA = 0.01
PathName = Literal["auto", "fused", "triton", "portable", "reference"]
_PATHS = {
    "fused": ".kernels.fused",
    "triton": ".kernels.triton",
    "portable": ".kernels.portable",
    "reference": ".reference",
}


def to_grey(images: Tensor) -> Tensor:
    """(batch, 1 or 3, H, W) -> (batch, 1, H, W), with the luma weights of Azzopardi's code."""
    if images.shape[1] == 1:
        return images
    red, green, blue = images.split(1, dim=1)
    return 0.2989 * red + 0.5870 * green + 0.1140 * blue


class PushPullCORF(nn.Module):
    """Model simple cells at 12 orientations, with one output channel per scale.

    Maps images of shape (batch, 1 or 3, H, W) in [0, 1] to (batch, len(sigmas), H, W). The parameters are
    `sigma`, one per channel, and a shared `k`. Sub-units stay where the initial scales put them.

    Args:
        sigmas: Initial scales of the LGN cells, in pixels.
        k: Initial strength of the pull cell's inhibition.
        beta: How much further apart the pull cell's two rows of sub-units are, in pixels.
        floor: Added to each sub-unit's response, so that a silent one leaves a gradient. The original has 0.
        max_first: Take each cell's maximum over orientations and then subtract, as section IV-A of the paper
            reads. The default is Azzopardi's order: subtract, rectify, then take the maximum.
        normalise: Make each sampled Gaussian of equation 1 sum to 1. False is the equation as printed.
        path: "auto" takes the fused kernel on the CPU, and the portable path on other devices or when the
            input is differentiated. "reference" is the equations as written. "triton" is the GPU kernel, which
            has not yet run on a real GPU.
    """

    def __init__(
        self,
        sigmas: Iterable[float] = DEFAULT_SIGMAS,
        k: float = 1.8,
        beta: float = 8.0,
        floor: float = 1e-6,
        *,
        max_first: bool = False,
        normalise: bool = True,
        path: PathName = "auto",
    ) -> None:
        super().__init__()
        sigmas = tuple(float(sigma) for sigma in sigmas)
        if not sigmas or not all(MIN_SIGMA <= sigma < math.inf for sigma in sigmas):
            raise ValueError(f"sigmas must be one or more numbers of at least {MIN_SIGMA}, not {sigmas}")
        for name, value in {"k": k, "beta": beta, "floor": floor}.items():
            if not 0 <= value < math.inf:
                raise ValueError(f"{name} must be finite and not negative, not {value}")
        if path not in get_args(PathName):
            raise ValueError(f"path must be one of {get_args(PathName)}, not {path!r}")
        self.sigma = nn.Parameter(torch.tensor(sigmas))
        self.k = nn.Parameter(torch.tensor(float(k)))
        self.options = Options(floor, bool(max_first), bool(normalise))
        self.path = path
        self._configure(float(beta), sigmas)

    def _configure(self, beta: float, sigmas: tuple[float, ...]) -> None:
        self.beta = beta
        self.initial_sigmas = sigmas
        self.plans = tuple(make_plan(sigma, beta) for sigma in sigmas)

    @property
    def out_channels(self) -> int:
        """One for each scale."""
        return len(self.plans)

    def get_extra_state(self) -> Tensor:
        """β and the initial scales: learned scales mean nothing without the sub-units they were learned on."""
        return torch.tensor([self.beta, *self.initial_sigmas], dtype=torch.float64)

    def set_extra_state(self, state: Tensor) -> None:
        """Restore the sub-units that a `state_dict` was saved with."""
        beta, *sigmas = state.tolist()
        # A state of another size fails on `sigma`, and must leave the layer usable.
        if len(sigmas) == len(self.sigma):
            self._configure(beta, tuple(sigmas))

    def path_for(self, images: Tensor) -> str:
        """The name of the path that these images would take."""
        if self.path != "auto":
            return self.path
        needs_graph = (
            (images.requires_grad and torch.is_grad_enabled())
            or torch._C._are_functorch_transforms_active()
            or any(unpack_dual(tensor).tangent is not None for tensor in (images, self.sigma, self.k))
        )
        return "fused" if images.device.type == "cpu" and not needs_graph else "portable"

    def forward(self, images: Tensor) -> Tensor:
        """Responses in the images' float type, computed in float32 or better whatever autocast says."""
        if images.ndim != 4 or images.shape[1] not in (1, 3) or 0 in images.shape[2:]:
            raise ValueError(f"expected images of shape (batch, 1 or 3, H, W), not {tuple(images.shape)}")
        if not images.is_floating_point():
            raise TypeError(f"expected floats in [0, 1], not {images.dtype}; divide 8-bit images by 255")
        # Moving σ back keeps it learning, where clamping a copy would cut off its gradient for good. Looking first
        # would make the host wait for a GPU, but `torch.func` forbids even a write that changes nothing.
        may_write = not torch._C._are_functorch_transforms_active()
        if isinstance(self.sigma, nn.Parameter) and (may_write or self.sigma.min() < MIN_SIGMA):
            self.sigma.data.clamp_(min=MIN_SIGMA)
        # Imported on first use, so that importing the layer does not import Numba.
        path = import_module(_PATHS[self.path_for(images)], __package__)
        dtype = torch.promote_types(images.dtype, torch.float32)
        with torch.autocast(images.device.type, enabled=False):
            grey = to_grey(images.to(dtype))[:, 0]
            response = path.respond(grey, self.sigma.to(dtype), self.k.to(dtype), self.plans, self.options)
        return response.to(images.dtype)

    def extra_repr(self) -> str:
        return f"scales={len(self.plans)}, beta={self.beta}, {self.options}, path={self.path!r}"
