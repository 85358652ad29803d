"""Keeping float32 arithmetic in float32."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch


@contextmanager
def full_precision() -> Iterator[None]:
    """Forbid the shorter types that PyTorch may use inside float32 products, as cuDNN does by default."""
    backends: Any = torch.backends
    on_gpu = (backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn)
    on_cpu = (backends.mkldnn.matmul, backends.mkldnn.conv, backends.mkldnn.rnn)
    with ExitStack() as restore:
        for operation in (*on_gpu, *on_cpu):
            if operation.fp32_precision in ("tf32", "bf16"):
                restore.callback(setattr, operation, "fp32_precision", operation.fp32_precision)
                operation.fp32_precision = "ieee"
        yield
