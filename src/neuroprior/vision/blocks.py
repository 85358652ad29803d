"""A block of the shallow tower, which trains on a CPU without ever storing its normalised maps."""

from typing import Any

import torch
from torch import Tensor, nn

from neuroprior.vision.convolution import SparingConv, is_full_precision_cpu, is_traced


class _PoolWithMoments(torch.autograd.Function):
    """The value that pooling would pick after batch normalisation, and each channel's mean and variance.

    Normalising keeps the order of a channel's values, or reverses it where its gain is negative. So the pick can
    be made first, and only a quarter of the values need normalising.
    """

    @staticmethod
    def forward(ctx: Any, maps: Tensor, norm: Any, pool: nn.MaxPool2d) -> tuple[Tensor, Tensor, Tensor]:
        norm.num_batches_tracked += 1
        mean, variance = torch.batch_norm_update_stats(
            maps, norm.running_mean, norm.running_var, norm.momentum
        )
        sign = torch.ones_like(mean).copysign(norm.weight)[:, None, None]
        picked, places = nn.functional.max_pool2d(
            maps * sign, pool.kernel_size, padding=pool.padding, return_indices=True
        )
        ctx.save_for_backward(maps, places, mean)
        return picked.mul_(sign), mean, variance

    @staticmethod
    def backward(
        ctx: Any, of_picked: Tensor, of_mean: Tensor, of_variance: Tensor
    ) -> tuple[Tensor, None, None]:
        maps, places, mean = ctx.saved_tensors
        count = maps.numel() / len(mean)
        slope = 2 * of_variance / count
        offset = of_mean / count - slope * mean
        of_maps = torch.addcmul(offset[:, None, None], maps, slope[:, None, None])

        def by_pixel(values: Tensor) -> Tensor:
            return values.flatten(2).mT

        by_pixel(of_maps).scatter_add_(1, by_pixel(places), by_pixel(of_picked))
        return of_maps, None, None


class ConvBlock(nn.Sequential):
    """Convolution, batch normalisation, pooling and ReLU."""

    @classmethod
    def of(cls, channels: int, filters: int, size: int) -> "ConvBlock":
        """With `filters` square kernels of this size."""
        return cls(
            SparingConv(channels, filters, size, padding=size // 2, bias=False),
            nn.BatchNorm2d(filters),
            # Padding turns 32 px into the 3 × 3 that the paper's parameter count implies. ReLU commutes
            # with the maximum, and is cheaper after it.
            nn.MaxPool2d(2, padding=1),
            nn.ReLU(),
        )

    def forward(self, maps: Tensor) -> Tensor:
        if is_traced(maps) or not is_full_precision_cpu(maps) or not self._is_learning():
            return super().forward(maps)
        conv, norm, pool, relu = self
        picked, mean, variance = _PoolWithMoments.apply(conv(maps), norm, pool)
        gain = norm.weight * (variance + norm.eps).rsqrt()
        offset = norm.bias - mean * gain
        return relu(torch.addcmul(offset[:, None, None], picked, gain[:, None, None]))

    def _is_learning(self) -> bool:
        """Whether this is the whole block as it was built, in an ordinary step of training."""
        norm = self[1] if len(self) == 4 else None
        return type(norm) is nn.BatchNorm2d and norm.training and norm.momentum is not None
