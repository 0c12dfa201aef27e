"""Datasets, samplers and the DataLoader."""

from types import ModuleType as _ModuleType

from tablab.torch._aliases import add_submodules as _add_submodules
from tablab.torch.utils.data import _collate
from tablab.torch.utils.data._collate import default_collate, default_convert
from tablab.torch.utils.data._workers import get_worker_info
from tablab.torch.utils.data.dataloader import DataLoader
from tablab.torch.utils.data.dataset import (
    ChainDataset,
    ConcatDataset,
    Dataset,
    IterableDataset,
    StackDataset,
    Subset,
    TensorDataset,
    random_split,
)
from tablab.torch.utils.data.distributed import DistributedSampler
from tablab.torch.utils.data.sampler import (
    BatchSampler,
    RandomSampler,
    Sampler,
    SequentialSampler,
    SubsetRandomSampler,
    WeightedRandomSampler,
)

__all__ = [
    "BatchSampler",
    "ChainDataset",
    "ConcatDataset",
    "DataLoader",
    "Dataset",
    "DistributedSampler",
    "IterableDataset",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
    "StackDataset",
    "Subset",
    "SubsetRandomSampler",
    "TensorDataset",
    "WeightedRandomSampler",
    "default_collate",
    "default_convert",
    "get_worker_info",
    "random_split",
]

_add_submodules(__name__, {"_utils": _ModuleType(f"{__name__}._utils"), "_utils.collate": _collate})
