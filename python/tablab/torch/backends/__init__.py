"""PyTorch's switches between kernel libraries. They can be set, and no result depends on them."""

from tablab.torch.backends import cpu, cuda, cudnn, mkl, mkldnn, mps

__all__ = ["cpu", "cuda", "cudnn", "mkl", "mkldnn", "mps"]
