import numpy as np
import pytest

import tablab.torch as ours
import torch as real
from vision import references

DEVICES = pytest.mark.parametrize("place", ["cpu", "cuda"])


def random_boxes(torch, count):
    corners = torch.rand(count, 2) * 10
    return torch.cat([corners, corners + torch.rand(count, 2) * 8], 1)


def test_areas_overlaps_and_the_frozen_norm(assert_same_vision):
    def program(torch, vision):
        first, second = random_boxes(torch, 5), random_boxes(torch, 3)
        trained, frozen = torch.nn.BatchNorm2d(2), vision.ops.misc.FrozenBatchNorm2d(2)
        trained(torch.randn(4, 2, 3, 3) + 1)
        frozen.load_state_dict(trained.state_dict())
        areas = [vision.ops.box_area(boxes) for boxes in (first, (first * 20).short())]
        return areas, vision.ops.box_iou(first, second), frozen(torch.rand(1, 2, 2, 2)), str(frozen)

    assert_same_vision(program)


def assert_follows(reference, function, place, *inputs):
    """In value, and in the gradient of each input that asks for one."""
    copies = [ours.tensor(x.detach().numpy(), device=place) for x in inputs]
    for copy, x in zip(copies, inputs, strict=True):
        copy.requires_grad_(x.requires_grad)
    expected, actual = reference(*inputs), function(*copies)
    weights = real.rand(expected.shape)
    expected.backward(weights)
    actual.backward(ours.tensor(weights.numpy(), device=place))
    grads = [(a.grad, b.grad) for a, b in zip(copies, inputs, strict=True) if b.requires_grad]
    for got, wanted in [(actual, expected), *grads]:
        np.testing.assert_allclose(got.detach().cpu().numpy(), wanted.detach(), 1e-4, 1e-5)


@DEVICES
@pytest.mark.parametrize("threshold", [0.3, 0.5])
def test_suppression_is_greedy_through_ties_and_rounds(our_vision, monkeypatch, place, threshold):
    from tablab._standins._torchvision import boxes as native

    monkeypatch.setitem(native._ROUND, place, 64)
    real.manual_seed(0)
    boxes, scores = random_boxes(real, 150).round(), real.randint(20, (150,)).float()
    given = [ours.tensor(each.numpy(), device=place) for each in (boxes, scores)]
    expected = references.nms(boxes, scores, threshold).tolist()
    assert our_vision.ops.nms(*given, threshold).tolist() == expected
    assert our_vision.ops.nms(given[0][:0], given[1][:0], threshold).tolist() == []


@DEVICES
@pytest.mark.parametrize(
    "name, options",
    [
        ("roi_align", {"sampling_ratio": 2}),
        ("roi_align", {"aligned": True}),
        ("ps_roi_align", {}),
        ("roi_pool", {}),
        ("ps_roi_pool", {}),
    ],
)
def test_regions_are_pooled_as_defined(our_vision, monkeypatch, place, name, options):
    monkeypatch.setattr("tablab._standins._torchvision.regions._CHUNK", 4000)
    real.manual_seed(0)
    # Some reach past the image's edges.
    rois = real.cat([real.randint(2, (5, 1)), random_boxes(real, 5) * 1.5 - 3], 1)
    options = {"output_size": (3, 2), "spatial_scale": 0.5, **options}
    assert_follows(
        lambda *given: getattr(references, name)(*given, **options),
        lambda *given: getattr(our_vision.ops, name)(*given, **options),
        place,
        real.rand(2, 12, 6, 7, requires_grad=True),
        rois,
    )


def test_regions_may_be_none_but_must_name_an_image(our_vision):
    images = ours.rand(2, 3, 5, 5)
    assert our_vision.ops.roi_align(images, ours.empty(0, 5), 2).shape == (0, 3, 2, 2)
    with pytest.raises(RuntimeError, match="not among the 2"):
        our_vision.ops.roi_pool(images, ours.tensor([[2.0, 0, 0, 3, 3]]), 2)


@DEVICES
def test_deformable_convolution(our_vision, place):
    real.manual_seed(0)
    shapes = [(2, 6, 5, 6), (2, 36, 3, 6), (4, 3, 3, 2), (4,), (2, 18, 3, 6)]
    inputs = [real.randn(shape, requires_grad=True) for shape in shapes]
    steps = (2, 1), (1, 1), (1, 2)
    assert_follows(
        lambda *given: references.deform_conv2d(*given[:4], *steps, given[4]),
        lambda *given: our_vision.ops.deform_conv2d(*given[:4], *steps, given[4]),
        place,
        *inputs,
    )


@DEVICES
def test_overlaps_of_rotated_boxes(our_vision, place):
    square = [1.0, 2, 2, 2, 10]
    # Itself, a quarter turn, an octagon, a cross, one far away, a line, and one that is shifted
    # along its own side, which is anticlockwise in an image.
    shift = np.cos(np.deg2rad(10)), -np.sin(np.deg2rad(10))
    others = {
        (1, 2, 2, 2, 10): 1,
        (1, 2, 2, 2, 100): 1,
        (1, 2, 2, 2, 55): 0.5**0.5,
        (1, 2, 8, 1, 10): 0.2,
        (9, 2, 2, 2, 30): 0,
        (1, 2, 0, 2, 0): 0,
        (1 + shift[0], 2 + shift[1], 2, 2, 10): 1 / 3,
    }
    boxes = [ours.tensor(each, dtype=ours.float32, device=place) for each in ([square], [*others])]
    found = our_vision.ops.box_iou(*boxes, fmt="cxcywhr")
    np.testing.assert_allclose(found.tolist(), [list(others.values())], atol=1e-5)
