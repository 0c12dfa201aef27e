"""Values that PyTorch refuses on the CPU are refused on both devices, by the next read."""

import warnings

import numpy as np
import pytest

import tablab.torch as ours
import torch as real
from support.oracle import assert_same_on
from tablab import gpu

NAN = float("nan")
REFUSED = [
    "F.binary_cross_entropy(T([.9, .2]), T([255., 0.]))",
    "F.binary_cross_entropy(T([.9, .2]), T([1., -1.]), reduction='none')",
    "F.binary_cross_entropy(T([1.5, .2]), T([1., 0.]))",
    "F.binary_cross_entropy(T([NAN, .2]).half(), T([1., 0.]).half())",
    "t.bernoulli(T([.5, 1.5]))",
    "T([0., 0.]).bernoulli_(T([NAN]))",
    "t.distributions.Bernoulli(T([-.5]), validate_args=False).sample()",
    "t.normal(T([0.]), T([-1.]))",
    "t.poisson(T([-1.]))",
    "t.multinomial(T([-1., 2.]), 1)",
    "F.one_hot(T([-1]), 3)",
    "F.one_hot(T([3]), 3)",
    "F.nll_loss(T([[0., 1.]]), T([-1]))",
    "F.cross_entropy(T([[0., 1.]]), T([2]), T([1., 1.]), label_smoothing=.1)",
    "F.multi_margin_loss(T([[0., 1.]]), T([-1]))",
    "F.multilabel_margin_loss(T([[0., 1.]]), T([[2, 0]]))",
    "F.multilabel_margin_loss(T([[0., 1.]]), T([[-2, 0]]))",
    "F.gaussian_nll_loss(T([0.]), T([0.]), T([-1.]))",
    "F.embedding(T([-1]), T([[1.], [2.]]))",
    "F.embedding_bag(T([0, 2]), T([[1.], [2.]]), T([0]))",
    "F.embedding_bag(T([0, 1]), T([[1.], [2.]]), T([1]))",
    "F.embedding_bag(T([0, 1]), T([[1.], [2.]]), T([0, 3]))",
    "F.max_unpool1d(T([[[1., 2.]]]), T([[[0, 4]]]), 2)",
    "F.max_unpool1d(T([[[1., 2.]]]), T([[[0, -1]]]), 2)",
    "F.ctc_loss(T([[[0., 0.]]]), T([[1]]), T([2]), T([1]))",
    "T([1., 2.]).index_select(0, T([-1]))",
    "T([1., 2.]).index_add(0, T([-1]), T([1.]))",
    "T([1., 2.]).index_copy(0, T([-1]), T([1.]))",
    "T([1., 2.]).index_fill(0, T([2]), 0)",
    "T([1., 2.]).gather(0, T([-1]))",
    "T([1., 2.]).scatter_reduce(0, T([2]), T([1.]), 'amax')",
    "T([1., 2.]).take(T([2]))",
    "T([1., 2.]).put(T([-3]), T([1.]))",
    "T([1., 2.]).masked_scatter(T([True, True]), T([1.]))",
    "T([1., 2.]).repeat_interleave(T([-1, 2]))",
    "T([1., 2.]).repeat_interleave(T([-1, 2]), output_size=1)",
    "T([1., 2.]).repeat_interleave(T([2, 2]), output_size=3)",
    "T([1., 2.]).quantile(T([1.5]))",
    "T([-1, 2]).bincount()",
    "T([1., NAN]).histc()",
    "t.searchsorted(T([1., 2.]), T([1.]), sorter=T([0, 2]))",
    "T([1, 2]) % T([1, 0])",
    "T([1, 2]).div(T([1, 0]), rounding_mode='trunc')",
    "t._assert_async(T(False)) or T(1)",
]


def evaluate(code, torch, device):
    names = {"t": torch, "F": torch.nn.functional, "NAN": NAN}
    return eval(code, {**names, "T": lambda data: torch.tensor(data, device=device)}).tolist()


@pytest.mark.parametrize("code", REFUSED)
def test_bad_values_raise(code):
    for torch, device in ((real, "cpu"), (ours, "cpu"), (ours, "cuda")):
        with pytest.raises((RuntimeError, IndexError, ValueError)) as raised:
            evaluate(code, torch, device)
        assert not isinstance(raised.value, gpu.GPUError)
    assert ours.ones(1, device="cuda").item() == 1


def test_checking_probabilities_reads_nothing():
    chances, before = ours.tensor([0.0, 0.25, 1.0], device="cuda"), gpu.stats().readbacks
    ours.nn.functional.binary_cross_entropy(chances, ours.bernoulli(chances)).item()
    assert gpu.stats().readbacks == before + 1


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_spreads_hold_at_any_size(device):
    def program(torch, device):
        sizes = torch.tensor([[1e-35], [1e-24], [1e-12], [1], [1e15], [5e18], [1e20], [1e37]])
        x = (torch.tensor([1.0, 2, 3, 5, 8, 8]) * sizes).to(device).requires_grad_()
        (std, mean), var = torch.std_mean(x, 1), x[2:6].var(1)
        slopes = [torch.autograd.grad(each.sum(), x)[0][:, 0] for each in (std, var)]
        return std, mean, var, slopes, x.detach().bfloat16().std(1).float()

    assert_same_on(device, program, tolerance=(1e-5, 0))


@pytest.mark.parametrize("view", [lambda a: a, lambda a: a[::2], lambda a: a.reshape(2, 2).T])
def test_a_read_only_array_is_shared_and_written_as_in_pytorch(view, monkeypatch):
    def outcome(torch):
        array = np.arange(4.0)
        frozen = view(array).view()
        frozen.flags.writeable = False
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            tensor = torch.as_tensor(frozen)
            torch.from_numpy(frozen)
        tensor -= tensor.mean()
        return len(caught), (tensor.tolist(), array.tolist(), frozen.flags.writeable)

    monkeypatch.setattr(ours._sharing, "_has_warned", False)
    assert outcome(ours) == (1, outcome(real)[1])
