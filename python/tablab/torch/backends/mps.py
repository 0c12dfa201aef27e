"""Programs written on a Mac ask for "mps", which is another name for the GPU."""

import tablab.torch as torch


def is_available() -> bool:
    return bool(torch.cuda.is_available())


def is_built() -> bool:
    return True
