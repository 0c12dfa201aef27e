"""Logs for `%tensorboard`, and for the real TensorBoard."""

from tablab.torch.utils.tensorboard.writer import SummaryWriter

__all__ = ["SummaryWriter"]
