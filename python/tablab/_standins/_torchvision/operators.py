"""`torch.ops.torchvision`."""

from tablab._standins._torchvision.boxes import box_iou_rotated, nms
from tablab._standins._torchvision.deformable import deform_conv2d
from tablab._standins._torchvision.regions import ps_roi_align, ps_roi_pool, roi_align, roi_pool

__all__ = [
    "box_iou_rotated",
    "deform_conv2d",
    "nms",
    "ps_roi_align",
    "ps_roi_pool",
    "roi_align",
    "roi_pool",
]


def _cuda_version() -> int:
    """-1 stands for a build without CUDA, whose version torchvision does not check."""
    return -1
