"""Makes PyTorch round a tiny matrix product as it does a large one.

Without AVX-512, its BLAS has other code for tiny matrices, which does not fuse each multiplication
with its addition. A few samples cancel so much that this moves them by more than their tolerance.
"""

from torch.utils._python_dispatch import TorchDispatchMode

import torch

_BLOCK = 16
_aten = torch.ops.aten


def _product(a, b):
    rows, columns = a.shape[-2], b.shape[-1]
    a = torch.constant_pad_nd(a, (0, -a.shape[-1] % _BLOCK, 0, -rows % _BLOCK))
    b = torch.constant_pad_nd(b, (0, -columns % _BLOCK, 0, -b.shape[-2] % _BLOCK))
    return (a @ b)[..., :rows, :columns].contiguous()


class PaddedProducts(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        is_product = func in (_aten.mm.default, _aten.bmm.default, _aten.addmm.default)
        if is_product and args[0].dtype == torch.float32 and not kwargs:
            *bias, a, b = args
            return sum(bias, _product(a, b))
        return func(*args, **(kwargs or {}))
