"""The writer of scalars, histograms, images, text and graphs."""

from __future__ import annotations

import io
import time
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tablab.torch._graph import user_level
from tablab.torch._tensor import Tensor
from tablab.torch.nn.modules.module import Module
from tablab.torch.utils.tensorboard import _events
from tablab.torch.utils.tensorboard._files import EventFiles
from tablab.torch.utils.tensorboard._graph import graph_of
from tablab.torch.utils.tensorboard.summary import hparams

_IMAGES_PER_ROW = 8


def _as_array(values: Any) -> NDArray[Any]:
    if isinstance(values, Tensor):
        values = values.detach().cpu()
        values = (values.double() if values.is_floating_point() else values).numpy()
    return np.asarray(values)


def _tensorflow_edges(values: NDArray[Any]) -> NDArray[Any]:
    """Edges that grow by a tenth on both sides of zero, as far as the values reach."""
    sizes = np.cumprod([1e-12, *[1.1] * 773])
    edges = np.concatenate([-sizes[::-1], [0], sizes])
    first, last = np.searchsorted(edges, [values.min(), values.max()], "right")
    return edges[max(first - 1, 0) : last + 1]


def _picture(images: NDArray[Any], dataformats: str) -> NDArray[np.uint8]:
    """One image as (height, width, channels), with a batch laid out in rows."""
    axes = dataformats.upper()
    if images.ndim != len(axes):
        raise ValueError(f"an image of shape {images.shape} is not in the format {dataformats}")
    missing = "".join(axis for axis in "NC" if axis not in axes)
    images = images[(...,) + (None,) * len(missing)]
    images = images.transpose([(axes + missing).index(axis) for axis in "NHWC"])
    if images.dtype != np.uint8:
        images = (images.astype(np.float32) * 255).clip(0, 255).astype(np.uint8)
    count, height, width, channels = images.shape
    columns = min(count, _IMAGES_PER_ROW)
    cells = np.pad(images, [(0, -count % columns), (0, 0), (0, 0), (0, 0)])
    grid = cells.reshape(-1, columns, height, width, channels).swapaxes(1, 2)
    grid = grid.reshape(-1, columns * width, channels)
    return grid.repeat(3, 2) if channels == 1 else grid


def _left_out(name: str) -> Callable[..., None]:
    def skip(self: SummaryWriter, *args: Any, **kwargs: Any) -> None:
        warnings.warn(
            f"tablab's SummaryWriter has no {name}, so the log lacks it", stacklevel=user_level()
        )

    return skip


class SummaryWriter:
    """Each event is on the disk within half a second, or after `flush`."""

    def __init__(
        self,
        log_dir: Any = None,
        comment: str = "",
        purge_step: int | None = None,
        max_queue: int = 10,
        flush_secs: int = 120,
        filename_suffix: str = "",
    ) -> None:
        self.log_dir = log_dir or f"runs/{time.strftime('%b%d_%H-%M-%S')}_tablab{comment}"
        self._name = f"events.out.tfevents.{time.time():.6f}.tablab{filename_suffix}"
        self._files = EventFiles()
        self._append("", b"" if purge_step is None else _events.restart(purge_step))

    def _append(self, run: str, content: bytes) -> None:
        self._files.append(Path(self.log_dir, run, self._name), content)

    def _add(self, value: dict[int, Any], step: Any, walltime: float | None, run: str = "") -> None:
        self._append(run, _events.event(value, step, walltime))

    def _get_file_writer(self) -> Self:
        return self

    def add_summary(
        self, summary: dict[int, object], global_step: object = None, walltime: float | None = None
    ) -> None:
        self._add(summary, global_step, walltime)

    def add_hparams(
        self,
        hparam_dict: Mapping[str, object],
        metric_dict: Mapping[str, object],
        hparam_domain_discrete: object = None,
        run_name: str | None = None,
        global_step: int | None = None,
    ) -> None:
        run = SummaryWriter(Path(self.log_dir, run_name or str(time.time())))
        for each in hparams(hparam_dict, metric_dict):
            run.add_summary(each, global_step)
        for tag, value in metric_dict.items():
            run.add_scalar(tag, value, global_step)
        run.close()

    def get_logdir(self) -> Any:
        return self.log_dir

    def add_scalar(
        self,
        tag: str,
        scalar_value: Any,
        global_step: Any = None,
        walltime: float | None = None,
        new_style: bool = False,
        double_precision: bool = False,
    ) -> None:
        self._add(_events.scalar(tag, _as_array(scalar_value).item()), global_step, walltime)

    def add_scalars(
        self,
        main_tag: str,
        tag_scalar_dict: Mapping[str, Any],
        global_step: Any = None,
        walltime: float | None = None,
    ) -> None:
        for tag, value in tag_scalar_dict.items():
            run = f"{main_tag.replace('/', '_')}_{tag}"
            self._add(_events.scalar(main_tag, _as_array(value).item()), global_step, walltime, run)

    def add_histogram(
        self,
        tag: str,
        values: Any,
        global_step: Any = None,
        bins: Any = "tensorflow",
        walltime: float | None = None,
        max_bins: int | None = None,
    ) -> None:
        flat = _as_array(values).astype(np.float64).ravel()
        if not (flat.size and np.isfinite(flat).all()):
            raise ValueError(f"the histogram {tag!r} needs some values, and all of them finite")
        is_default = isinstance(bins, str) and bins == "tensorflow"
        counts, edges = np.histogram(flat, _tensorflow_edges(flat) if is_default else bins)
        if max_bins is not None and len(counts) > max_bins:
            counts, edges = np.histogram(flat, max_bins)
        self._add(_events.histogram(tag, flat, edges, counts), global_step, walltime)

    def add_image(
        self,
        tag: str,
        img_tensor: Any,
        global_step: Any = None,
        walltime: float | None = None,
        dataformats: str = "CHW",
    ) -> None:
        from PIL import Image

        pixels, png = _picture(_as_array(img_tensor), dataformats), io.BytesIO()
        Image.fromarray(pixels).save(png, "PNG")
        height, width, channels = pixels.shape
        image = _events.image(tag, height, width, channels, png.getvalue())
        self._add(image, global_step, walltime)

    def add_images(
        self,
        tag: str,
        img_tensor: Any,
        global_step: Any = None,
        walltime: float | None = None,
        dataformats: str = "NCHW",
    ) -> None:
        self.add_image(tag, img_tensor, global_step, walltime, dataformats)

    def add_figure(
        self,
        tag: str,
        figure: Any,
        global_step: Any = None,
        close: bool = True,
        walltime: float | None = None,
    ) -> None:
        from matplotlib import pyplot
        from matplotlib.backends.backend_agg import FigureCanvasAgg

        pictures = []
        for each in figure if isinstance(figure, list) else [figure]:
            canvas: Any = FigureCanvasAgg(each)
            canvas.draw()
            pictures.append(np.asarray(canvas.buffer_rgba())[..., :3])
            if close:
                pyplot.close(each)
        self.add_image(tag, np.stack(pictures), global_step, walltime, "NHWC")

    def add_text(
        self, tag: str, text_string: str, global_step: Any = None, walltime: float | None = None
    ) -> None:
        self._add(_events.text(tag, text_string), global_step, walltime)

    def add_graph(
        self,
        model: Module,
        input_to_model: object = None,
        verbose: bool = False,
        use_strict_trace: bool = True,
    ) -> None:
        self._append("", _events.graph(graph_of(model, input_to_model)))

    add_audio = _left_out("add_audio")
    add_embedding = _left_out("add_embedding")
    add_pr_curve = _left_out("add_pr_curve")
    add_video = _left_out("add_video")

    def flush(self) -> None:
        self._files.flush()

    close = flush

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
