"""Choosing where to compute."""

import re
from typing import Annotated

import numpy as np
import torch
from pydantic import AfterValidator


def resolve_device(name: str) -> torch.device:
    """The device for "auto" (CUDA when there is one), "cpu", "cuda" or "cuda:N"."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise ValueError("must be 'auto', 'cpu', 'cuda' or 'cuda:N'")
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise ValueError(f"PyTorch finds {torch.cuda.device_count()} CUDA devices here; use 'cpu' or 'auto'")
    return device


def _available(name: str) -> str:
    resolve_device(name)
    return name


Device = Annotated[str, AfterValidator(_available)]
"""A parameter that names a device which this machine has."""


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies bfloat16 natively. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return torch.cpu._is_avx512_bf16_supported()


def send(values: np.ndarray | torch.Tensor, device: torch.device) -> torch.Tensor:
    """Copy from the host without waiting for the work that the device has queued."""
    tensor = torch.as_tensor(values)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)
