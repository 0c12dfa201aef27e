"""CIFAR-10 and CIFAR-100."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from tablab._standins.torchvision.datasets.utils import download_url, extract_archive
from tablab._standins.torchvision.datasets.vision import _InMemory
from tablab.torch._serialization.unpickling import load_plain_data


class CIFAR10(_InMemory):
    base_folder = "cifar-10-batches-py"
    url = "https://www.cs.toronto.edu/~kriz/cifar-10-python.tar.gz"
    filename = "cifar-10-python.tar.gz"
    tgz_md5 = "c58f30108f718f92721af3b95e74349a"
    _train_files = tuple(f"data_batch_{number}" for number in range(1, 6))
    _test_file = "test_batch"
    _names_file = "batches.meta"
    _key_prefix = ""

    def download(self) -> None:
        names = (*self._train_files, self._test_file, self._names_file)
        if not all(Path(self.root, self.base_folder, name).exists() for name in names):
            download_url(self.url, self.root, self.filename, self.tgz_md5)
            extract_archive(Path(self.root, self.filename))

    def _read(self, name: str) -> Any:
        # The files are pickles, so they get the loader that runs no code.
        with Path(self.root, self.base_folder, name).open("rb") as file:
            return load_plain_data(file, encoding="latin1")

    def _load(self) -> None:
        parts = [self._read(n) for n in (self._train_files if self.train else [self._test_file])]
        planes = np.concatenate([part["data"] for part in parts]).reshape(-1, 3, 32, 32)
        self.data = planes.transpose(0, 2, 3, 1)
        self.targets = [label for part in parts for label in part[f"{self._key_prefix}labels"]]
        self.classes = self._read(self._names_file)[f"{self._key_prefix}label_names"]


class CIFAR100(CIFAR10):
    base_folder = "cifar-100-python"
    url = "https://www.cs.toronto.edu/~kriz/cifar-100-python.tar.gz"
    filename = "cifar-100-python.tar.gz"
    tgz_md5 = "eb9058c3a382ffc7106e4002c42a8d85"
    _train_files = ("train",)
    _test_file = "test"
    _names_file = "meta"
    _key_prefix = "fine_"
