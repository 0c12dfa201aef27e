"""Datasets with a folder for each class."""

from __future__ import annotations

import io
import os
from collections.abc import Callable
from typing import Any

from tablab._standins.torchvision.datasets.vision import VisionDataset, _Transform

IMG_EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")


class _Content(io.BytesIO):
    """A file in memory, where Pillow's many small reads and seeks cost less. Its errors name it."""

    def __init__(self, path: str) -> None:
        with open(path, "rb", buffering=0) as file:
            super().__init__(file.read())
        self._path = path

    def __repr__(self) -> str:
        return repr(self._path)


def default_loader(path: str) -> Any:
    from PIL import Image

    return Image.open(_Content(path)).convert("RGB")


pil_loader = default_loader


def _files_under(folder: str) -> list[str]:
    walk = sorted(os.walk(folder, followlinks=True))
    return [os.path.join(parent, name) for parent, _, names in walk for name in sorted(names)]


class DatasetFolder(VisionDataset):
    def __init__(
        self,
        root: Any,
        loader: Callable[[str], Any],
        extensions: tuple[str, ...] | str | None = None,
        transform: _Transform = None,
        target_transform: _Transform = None,
        is_valid_file: Callable[[str], bool] | None = None,
        allow_empty: bool = False,
    ) -> None:
        super().__init__(root, transform=transform, target_transform=target_transform)
        if (extensions is None) == (is_valid_file is None):
            raise ValueError("Pass exactly one of extensions and is_valid_file")
        endings = (extensions,) if isinstance(extensions, str) else tuple(extensions or ())
        wanted = is_valid_file or (lambda path: path.lower().endswith(endings))
        self.loader = loader
        self.extensions = extensions
        self.classes, self.class_to_idx = self.find_classes(self.root)
        self.samples: list[tuple[str, int]] = []
        for name, index in sorted(self.class_to_idx.items()):
            paths = list(filter(wanted, _files_under(os.path.join(self.root, name))))
            if not paths and not allow_empty:
                raise FileNotFoundError(f"Found no valid file for the class {name}.")
            self.samples += [(path, index) for path in paths]
        self.targets = [index for _, index in self.samples]

    def find_classes(self, directory: Any) -> tuple[list[str], dict[str, int]]:
        classes = sorted(entry.name for entry in os.scandir(directory) if entry.is_dir())
        if not classes:
            raise FileNotFoundError(f"Couldn't find any class folder in {directory}.")
        return classes, {name: index for index, name in enumerate(classes)}

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        path, target = self.samples[index]
        return self._transformed(self.loader(path), target)

    def __len__(self) -> int:
        return len(self.samples)


class ImageFolder(DatasetFolder):
    def __init__(
        self,
        root: Any,
        transform: _Transform = None,
        target_transform: _Transform = None,
        loader: Callable[[str], Any] = default_loader,
        is_valid_file: Callable[[str], bool] | None = None,
        allow_empty: bool = False,
    ) -> None:
        extensions = IMG_EXTENSIONS if is_valid_file is None else None
        super().__init__(
            root, loader, extensions, transform, target_transform, is_valid_file, allow_empty
        )
        self.imgs = self.samples
