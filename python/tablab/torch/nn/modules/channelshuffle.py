"""The channel shuffle layer."""

from __future__ import annotations

from tablab.torch._tensor import Tensor
from tablab.torch.nn import functional as F
from tablab.torch.nn.modules.module import Module
from tablab.torch.nn.modules.utils import _describe


class ChannelShuffle(Module):
    """Interleaves groups of channels."""

    def __init__(self, groups: int) -> None:
        super().__init__()
        self.groups = groups

    def forward(self, input: Tensor) -> Tensor:
        return F.channel_shuffle(input, self.groups)

    def extra_repr(self) -> str:
        return _describe(self, "groups")
