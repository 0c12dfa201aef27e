"""The base classes of image datasets."""

from __future__ import annotations

import os
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tablab._standins.torchvision._images import to_pil_image
from tablab._standins.torchvision.transforms._batching import batch_pipeline
from tablab.torch._tensor import Tensor
from tablab.torch.utils.data import Dataset, default_collate

_Transform = Callable[..., Any] | None


class VisionDataset(Dataset[Any]):
    def __init__(
        self,
        root: Any = None,
        transforms: _Transform = None,
        transform: _Transform = None,
        target_transform: _Transform = None,
    ) -> None:
        if transforms is not None and (transform is not None or target_transform is not None):
            raise ValueError("Only transforms or transform/target_transform can be passed")
        self.root = os.path.expanduser(root) if isinstance(root, str) else root
        self.transform = transform
        self.target_transform = target_transform
        self.transforms = transforms or self._transformed

    def __len__(self) -> int:
        raise NotImplementedError

    def _transformed(self, image: Any, target: Any) -> tuple[Any, Any]:
        return image if self.transform is None else self.transform(image), self._label(target)

    def _label(self, target: Any) -> Any:
        return target if self.target_transform is None else self.target_transform(target)

    def extra_repr(self) -> str:
        return ""

    def __repr__(self) -> str:
        lines = [f"Number of datapoints: {len(self)}", f"Root location: {self.root}"]
        lines += self.extra_repr().splitlines()
        if self.transform is not None:
            lines.append(f"Transform: {self.transform}")
        if self.target_transform is not None:
            lines.append(f"Target transform: {self.target_transform}")
        return f"Dataset {type(self).__name__}\n" + textwrap.indent("\n".join(lines), "    ")


class _InMemory(VisionDataset):
    """Images of one size in `data`, as (N, H, W[, C]), with a class each in `targets`."""

    data: Any
    targets: Any
    classes: list[str]

    def __init__(
        self,
        root: Any,
        train: bool = True,
        transform: _Transform = None,
        target_transform: _Transform = None,
        download: bool = False,
    ) -> None:
        super().__init__(root, transform=transform, target_transform=target_transform)
        self.train = train
        if download:
            self.download()
        try:
            self._load()
        except FileNotFoundError as error:
            raise RuntimeError(
                f"Dataset not found: there is no {error.filename}. "
                "You can use download=True to download it"
            ) from None

    def download(self) -> None:
        raise NotImplementedError

    def _load(self) -> None:
        raise NotImplementedError

    @property
    def class_to_idx(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.classes)}

    def extra_repr(self) -> str:
        return f"Split: {'Train' if self.train else 'Test'}"

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        pixels = np.asarray(self.data[index])
        target = self._classes_at([index])[0]
        pipeline = batch_pipeline(self.transform) if pixels.dtype == np.uint8 else None
        if pipeline is None:
            return self._transformed(to_pil_image(pixels), target)
        return pipeline.finish([pipeline.move(pixels)])[0], self._label(target)

    def _classes_at(self, indices: Sequence[Any]) -> list[Any]:
        return [self.targets[index] for index in indices]

    def _pixels(self) -> NDArray[Any]:
        return self.data.numpy() if isinstance(self.data, Tensor) else np.asarray(self.data)

    def _collated(self, indices: Sequence[int]) -> list[Any] | None:
        pipeline = batch_pipeline(self.transform)
        if pipeline is None or getattr(self.data, "dtype", None) is None:
            return None
        if (pixels := self._pixels()).dtype != np.uint8:
            return None
        images, targets = pixels[list(indices)], self._classes_at(indices)
        if not pipeline.moves and self.target_transform is None:
            return [pipeline.finish(images), default_collate(targets)]
        pairs = [(pipeline.move(x), self._label(y)) for x, y in zip(images, targets, strict=True)]
        moved, labels = zip(*pairs, strict=True)
        return [pipeline.finish(moved), default_collate(labels)]
