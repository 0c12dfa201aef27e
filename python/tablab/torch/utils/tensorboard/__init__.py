"""Logs that TensorBoard, run outside the tab on the same folder, can show."""

from tablab.torch.utils.tensorboard.writer import SummaryWriter

__all__ = ["SummaryWriter"]
