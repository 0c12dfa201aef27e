"""The notebooks that load published weights, run in the browser and checked by real PyTorch."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.torch import load_file

import torch
from support.hub import download
from support.kernel import BrowserKernel
from tablab import _notebooks, debug
from tablab._cli import parameters
from torch.nn import functional as F

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"

pytestmark = [pytest.mark.slow, pytest.mark.browser, pytest.mark.timeout(1800)]


def prepare(name, folder, **overrides):
    """The notebook's code, with its files already in place, and the weights for the reference."""
    notebook = _notebooks.read(EXAMPLES / f"{name}.ipynb").notebook
    settings = notebook["metadata"]["tablab"]
    wanted = settings["downloads"]
    (folder / wanted["folder"]).mkdir(parents=True)
    for file in wanted["files"]:
        shutil.copy(download(wanted["model"], file), folder / wanted["folder"])
    parameters.inject(notebook["cells"], settings["quick"] | overrides)
    cells = [cell["source"] for cell in notebook["cells"] if cell["cell_type"] == "code"]
    return cells, load_file(folder / wanted["folder"] / "model.safetensors")


def gpt2_logits(weights, tokens):
    """GPT-2 on the whole sequence, with no cache and no code from the notebook."""

    def pair(name):
        return weights[f"transformer.{name}.weight"], weights[f"transformer.{name}.bias"]

    def norm(x, name):
        return F.layer_norm(x, (768,), *pair(name))

    def dense(x, name):
        return x @ pair(name)[0] + pair(name)[1]

    table = weights["transformer.wte.weight"]
    x = table[tokens] + weights["transformer.wpe.weight"][: len(tokens)]
    future = torch.full((len(tokens),) * 2, -torch.inf).triu(1)
    for layer in (f"h.{number}" for number in range(6)):
        projected = dense(norm(x, f"{layer}.ln_1"), f"{layer}.attn.c_attn").chunk(3, 1)
        q, k, v = (part.unflatten(1, (12, 64)).transpose(0, 1) for part in projected)
        mixed = (q @ k.mT / 8 + future).softmax(-1) @ v
        x = x + dense(mixed.transpose(0, 1).flatten(1), f"{layer}.attn.c_proj")
        hidden = F.gelu(dense(norm(x, f"{layer}.ln_2"), f"{layer}.mlp.c_fc"), approximate="tanh")
        x = x + dense(hidden, f"{layer}.mlp.c_proj")
    return table @ norm(x[-1], "ln_f")


def resnet18_logits(weights, x):
    def unit(x, conv, norm, stride=1):
        kernel = weights[f"{conv}.weight"]
        names = ("running_mean", "running_var", "weight", "bias")
        x = F.conv2d(x, kernel, None, stride, kernel.shape[-1] // 2)
        return F.batch_norm(x, *(weights[f"{norm}.{name}"] for name in names))

    x = F.max_pool2d(unit(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for block in (f"layer{stage}.{number}" for stage in (1, 2, 3, 4) for number in (0, 1)):
        stride = 2 if f"{block}.downsample.0.weight" in weights else 1
        inner = unit(x, f"{block}.conv1", f"{block}.bn1", stride).relu()
        if stride == 2:
            x = unit(x, f"{block}.downsample.0", f"{block}.downsample.1", 2)
        x = (x + unit(inner, f"{block}.conv2", f"{block}.bn2")).relu()
    return F.linear(x.mean((2, 3)), weights["fc.weight"], weights["fc.bias"])


def test_distilgpt2_writes_pytorchs_tokens_and_compiles_nothing_once_warm(tmp_path):
    cells, weights = prepare("distilgpt2", tmp_path)
    with BrowserKernel(tmp_path, "gpu") as kernel:
        for code in cells:
            kernel.run(code, 1200)
        prompt, generated, logits, healthy = kernel.value(
            "prompt_tokens, generated, logits[0].tolist(), report.healthy"
        )
        assert kernel.value("encode('Hello world'), decode(encode(' naïve_2 🙂\\n'))") == (
            [15496, 995],
            " naïve_2 🙂\n",
        )
        # These lengths are new to the kernel. The cache's last place stays free, as in `generate`.
        misses, fallbacks = kernel.value(
            """
            from tablab import gpu
            cache, before = new_cache(600), gpu.pipelines.stats().misses
            for start in (65, 515):
                model(last, cache, start).argmax(-1).item()
            gpu.pipelines.stats().misses - before, gpu.stats().fallbacks
            """,
            600,
        )
    expected = list(prompt)
    for _ in generated:
        expected_logits = gpt2_logits(weights, expected)
        expected.append(int(expected_logits.argmax()))
    assert (len(generated), prompt + generated) == (5, expected)
    np.testing.assert_allclose(logits, expected_logits, rtol=0, atol=1e-3)
    assert (healthy, misses, fallbacks) == (True, 0, 0)


def test_resnet18_gives_pytorchs_logits(tmp_path):
    cells, weights = prepare("resnet18", tmp_path, size=224)
    with BrowserKernel(tmp_path, "gpu") as kernel:
        for code in cells:
            kernel.run(code, 1200)
        kernel.run("torch.save((batch.cpu(), logits.cpu()), 'result.pt')")
        assert kernel.value("comparison.first_mismatch, logits.is_cuda") == ("layer3.0.bn1", True)
    batch, logits = torch.load(tmp_path / "result.pt")
    found = debug.compare(logits, resnet18_logits(weights, batch), rtol=0, atol=1e-3)
    assert found.match, found


def test_resnet18_runs_with_no_webgpu(tmp_path):
    cells, weights = prepare("resnet18", tmp_path)
    with BrowserKernel(tmp_path, "cpu") as kernel:
        for code in cells:
            kernel.run(code, 1200)
        kernel.run("torch.save((batch, logits), 'result.pt')")
    batch, logits = torch.load(tmp_path / "result.pt")
    found = debug.compare(logits, resnet18_logits(weights, batch), rtol=0, atol=1e-3)
    assert found.match, found
