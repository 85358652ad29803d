"""The GPU kernels: on a GPU if there is one, and otherwise in Triton's interpreter."""

import os
import subprocess
import sys

import pytest
import torch
from torch.testing import assert_close

from neuroprior.corf import PushPullCORF

# Triton reads this when it is first imported, which PyTorch may do, so the checks run in their own process.
INTERPRET = {"TRITON_INTERPRET": "0" if torch.cuda.is_available() else "1"}
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def matches_the_reference():
    from neuroprior.corf.kernels import triton

    torch.manual_seed(0)
    cases = [
        ((1, 3, 5, 7), [1.0, 2.5], [1.125, 1.7], torch.float64, {"k": 0.7}),
        ((1, 1, 17, 16), [1.0], [0.4], torch.float64, {"max_first": True, "normalise": False, "beta": 3}),
        ((2, 1, 8, 9), [1.0], [1.0], torch.float32, {"k": 0.5, "floor": 0}),
    ]
    for shape, start, learned, dtype, options in cases:
        images, results = torch.rand(shape, dtype=dtype, device=DEVICE), []
        direction = torch.randn(shape[0], len(start), *shape[2:]).to(images)
        for path in ("reference", "triton"):
            layer = PushPullCORF(start, path=path, **options).to(images)
            layer.sigma.data.copy_(torch.tensor(learned))
            response = layer(images)
            results.append((response, *torch.autograd.grad(response, [layer.sigma, layer.k], direction)))
        assert all(value.abs().max() > 0 for value in results[0])
        assert_close(
            *results,
            **({"rtol": 1e-6, "atol": 1e-10} if dtype == torch.float64 else {"rtol": 2e-3, "atol": 1e-5}),
        )
    images[0, 0, 0, 0], triton.SCRATCH = torch.nan, 1
    with torch.no_grad():
        spoilt, sound = layer(images)
    assert spoilt.isnan().all()
    assert_close(sound, response[1])


def compiles():
    import triton
    from triton.backends.compiler import GPUTarget

    from neuroprior.corf.kernels import triton_kernels as kernels

    constants = {
        "H": 32,
        "W": 32,
        "DERIVE": True,
        "NORMALISE": True,
        "SHEETS": 17,
        "DOWN": True,
        "POOLS": 111,
        "UNITS": 18,
        "MAX_FIRST": False,
    }
    for kernel in (kernels.lgn_across, kernels.lgn_down, kernels.pool, kernels.combine):
        kinds = {
            name: "*i32" if name in ("radii", "pools", "places", "counts") else "*fp32"
            for name in kernel.arg_names
        }
        used = {name: value for name, value in constants.items() if name in kinds}
        source = triton.compiler.ASTSource(kernel, kinds | dict.fromkeys(used, "constexpr"), used)
        for capability in (80, 90):
            built = triton.compile(source, target=GPUTarget("cuda", capability, 32))
            assert f"sm_{capability}" in built.asm["ptx"]
            assert built.asm["cubin"]


@pytest.mark.parametrize(
    ("check", "environment"), [("matches_the_reference", INTERPRET), ("compiles", {"TRITON_INTERPRET": "0"})]
)
def test_the_kernel(check, environment, tmp_path):
    pytest.importorskip("triton")
    environment = os.environ | environment | {"TRITON_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, __file__, check], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


if __name__ == "__main__":
    globals()[sys.argv[1]]()
