"""Paths and names that programs written for older or wider PyTorch use."""

import subprocess
import sys
from functools import partial

import pytest

import tablab.torch
from support.twin import same_as_pytorch

IMPORTS = """
from torch.autograd.variable import Variable
from torch.cuda.amp.grad_scaler import GradScaler
from torch.distributed import ReduceOp
from torch.distributions.multinomial import Multinomial
from torch.distributions.one_hot_categorical import OneHotCategorical
from torch.nn.parallel.distributed import DistributedDataParallel
from torch.profiler import ProfilerActivity, profile, record_function
from torch.utils.tensorboard import SummaryWriter
from torchvision.io.image import read_image
from torchvision.transforms.transforms import Compose
from torch.distributed._composable.fsdp import FSDPModule
from torch.return_types import linalg_qr, max, sort, topk
import torch._inductor.config, torch.distributed.nn
import torch.functional, torch.multiprocessing as mp, torch.nn.utils.prune

with torch.autograd.profiler.record_function("label"):
    assert torch.distributions.beta.Beta is torch.distributions.Beta and mp.cpu_count() >= 1
assert type(torch.ones(1).max(0)) is max and max.n_fields == 2
"""


def test_pytorchs_import_paths():
    prelude = "from tablab import _standins; _standins.install()"
    subprocess.run([sys.executable, "-c", prelude + IMPORTS], check=True)


@same_as_pytorch
def test_storages_and_resize(torch):
    x = torch.arange(6.0)
    part = x[2:].resize(2, 2)
    part.storage()[0] = 7
    shares = part.untyped_storage().data_ptr() == x.data_ptr()
    held = sys.getsizeof(torch.ones(1000).untyped_storage()) // 1000
    return part, x, list(part.storage()), part.untyped_storage().nbytes(), shares, held


@same_as_pytorch
def test_the_default_tensor_type(torch):
    torch.set_default_tensor_type(torch.DoubleTensor)
    try:
        return torch.ones(1), torch.Tensor([1])
    finally:
        torch.set_default_tensor_type("torch.FloatTensor")
        torch.set_default_device(None)


def test_a_cuda_default_tensor_type_sets_the_device():
    tablab.torch.set_default_tensor_type("torch.cuda.FloatTensor")
    try:
        assert tablab.torch.Tensor([1]).is_cuda and tablab.torch.linspace(0, 1, 3).is_cuda
    finally:
        tablab.torch.set_default_device(None)


def test_a_hook_that_would_not_be_called_is_refused():
    torch = tablab.torch
    logged = type("Logged", (torch.Tensor,), {"__torch_dispatch__": classmethod(print)})
    counted = type("Counted", (torch.utils._python_dispatch.TorchDispatchMode,), {})
    makers = [
        partial(logged._make_subclass, logged),
        partial(logged._make_wrapper_subclass, logged),
    ]
    for make in (*makers, logged, lambda x: x.as_subclass(logged), lambda x: counted().__enter__()):
        with pytest.raises(NotImplementedError, match="ed needs __torch_dispatch__"):
            make(torch.ones(1))
    logged.__torch_dispatch__ = torch._C._disabled_torch_dispatch_impl
    assert (torch.ones(1).as_subclass(logged) + 1).item() == 2


def test_a_class_that_was_assigned_is_never_passed_over():
    class Doubling(tablab.torch.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            return "called"

    tensor = tablab.torch.ones(1)
    tensor.__class__ = Doubling
    # Other tests may have left ops diverted, and then the hook is called.
    try:
        outcome = tensor.exp()
    except RuntimeError as error:
        outcome = str(error)
    assert outcome == "called" or "as_subclass" in outcome


@same_as_pytorch
def test_autograd_sees_no_write_through_detached_data(torch):
    x = torch.rand(3, requires_grad=True)
    y = x.exp()
    y.data.detach().mul_(2)
    y.data[1:].detach().add_(1)
    return torch.autograd.grad(y.sum(), x)
