"""Image metrics against their definitions, and fingerprints against FNV's published values."""

import io
import math

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

import tablab.torch as torch
from tablab import debug


def test_metrics_do_not_wrap_around_in_uint8(device):
    a, b = np.zeros((2, 2, 3), np.uint8), np.zeros((2, 2, 3), np.uint8)
    b[1, 0] = 12, 0, 6
    found = debug.image_metrics(torch.from_numpy(a).cuda(), Image.fromarray(b))
    assert (found.mae, found.mse, found.rmse, found.max_abs_diff) == (1.5, 15, math.sqrt(15), 12)
    assert found.psnr == pytest.approx(10 * math.log10(255**2 / 15))
    assert debug.image_metrics(a, a).psnr == math.inf
    assert debug.image_metrics(a / 255, b / 255).psnr == pytest.approx(found.psnr)
    with pytest.raises(ValueError, match="data_range"):
        debug.image_metrics(a, b / 255)


@pytest.mark.parametrize(
    ("data", "digits"), [(b"", "811c9dc5"), (b"a", "e40c292c"), (b"foobar", "bf9cf968")]
)
def test_fingerprints_are_fnv_1a(data, digits):
    assert debug.image_fingerprint(data) == digits
    if data:
        assert debug.image_fingerprint(np.frombuffer(data, np.uint8).reshape(1, -1)) == digits


def test_a_failed_assertion_shows_where_the_images_differ(tmp_path):
    a = np.zeros((3, 5, 7), np.float32)
    b = a.copy()
    b[1, 4, 2] = 0.5
    assert debug.assert_image_close(a, b, mae=0.01, min_psnr=20).max_abs_diff == 0.5
    with pytest.raises(AssertionError, match=r"max_abs_diff is 0\.5, above 0") as raised:
        debug.assert_image_close(a, b, diff_path=tmp_path / "diff.png")
    assert (tmp_path / "diff.png").read_bytes() == raised.value.metrics.difference
    picture = np.array(Image.open(io.BytesIO(raised.value.metrics.difference)))
    assert np.argwhere((picture != 255).any(-1)).tolist() == [[4, 2]]
    with pytest.raises(AssertionError, match="shape"):
        debug.assert_image_close(a, b[:1])
    b[0, 0, 0] = math.nan
    with pytest.raises(AssertionError, match="mae is inf"):
        debug.assert_image_close(a, b, mae=1e9)


def test_figures_and_files_are_images(tmp_path):
    def plot(values):
        figure = Figure((2, 2))
        figure.subplots().plot(values)
        return figure

    plot([0, 1, 4]).savefig(tmp_path / "plot.png")
    assert debug.assert_image_close(plot([0, 1, 4]), tmp_path / "plot.png").mse == 0
    assert debug.image_metrics(plot([0, 2, 4]), tmp_path / "plot.png").mse > 0
