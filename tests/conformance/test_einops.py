"""einops picks its back end by the name `torch`, so ours runs in a process that has only ours."""

import ast
import subprocess
import sys

import numpy as np
import pytest

PROGRAM = """
import sys, einops, torch
from einops.layers.torch import EinMix, Rearrange, Reduce

torch.manual_seed(0)
device = sys.argv[1]
x = torch.randn(2, 3, 4, 4).to(device).requires_grad_()
layers = torch.nn.Sequential(
    Rearrange("b c (h p) (w q) -> b (h w) (p q c)", p=2, q=2),
    EinMix("b t c -> b t d", weight_shape="c d", bias_shape="d", c=12, d=3),
    Reduce("b t d -> b d", "mean"),
).to(device)
packed, shapes = einops.pack([x, x[:, 0]], "b *")
results = [
    einops.rearrange([x, x], "n b c h w -> (n h) b (c w)"),
    *(einops.reduce(x, "b c (h 2) w -> c h", how) for how in ("sum", "max", "mean", "prod")),
    einops.repeat(x, "b c h w -> b (c 2) h n w", n=2),
    einops.einsum(x, x, "b c h w, b d h w -> b c d"),
    *einops.unpack(packed, shapes, "b *"),
    layers(x),
]
sum(result.sum() for result in results).backward()
print([result.tolist() for result in [*results, x.grad]])
"""


def run(prelude, device):
    command = [sys.executable, "-c", prelude + PROGRAM, device]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    return ast.literal_eval(finished.stdout)


@pytest.mark.slow
def test_einops_gives_what_it_gives_on_pytorch():
    expected = run("", "cpu")
    for device in ("cpu", "cuda"):
        found = run("import tablab._standins; tablab._standins.install()", device)
        for ours, theirs in zip(found, expected, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5, strict=True)
