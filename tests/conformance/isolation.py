"""A tripwire for real PyTorch, held while our side runs."""

from torch.overrides import TorchFunctionMode


class ReachedRealTorch(BaseException):
    """Not an Exception, so that no handler on our side can swallow it."""


class ForbidRealTorch(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        raise ReachedRealTorch(f"our side called real PyTorch's {func}")
