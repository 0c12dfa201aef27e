"""The path by which older programs import `Variable`."""

from tablab.torch.autograd import Variable

__all__ = ["Variable"]
