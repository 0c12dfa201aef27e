import random

import numpy as np
import pytest
from PIL import Image

PIXELS = np.random.default_rng(0).integers(0, 256, (21, 30, 3), dtype=np.uint8)
TRANSFORMS = [
    "T.Resize(12)", "T.Resize((40, 9), T.InterpolationMode.BICUBIC)", "T.Resize([25], max_size=30)",
    "T.Resize(9, T.InterpolationMode.NEAREST)", "T.CenterCrop(10)", "T.CenterCrop((26, 33))",
    "T.Pad(2, 1)", "T.Pad((1, 2, 3, 4), padding_mode='reflect')", "T.Pad((3, 1), 0, 'symmetric')",
    "T.Pad(2, padding_mode='edge')", "T.RandomCrop(21)", "T.RandomCrop(16, padding=4)",
    "T.RandomCrop((25, 8), pad_if_needed=True)", "T.RandomHorizontalFlip()",
    "T.RandomVerticalFlip(0.7)", "T.RandomResizedCrop(8)", "T.RandomResizedCrop(8, (1, 1), (3, 4))",
    "T.RandomRotation(40)", "T.RandomRotation((9, 80), T.InterpolationMode.BILINEAR, True, fill=1)",
    "T.RandomRotation(40, center=(3, 5))", "T.RandomAffine(20, (0.1, 0.2), (0.8, 1.2), 10)",
    "T.RandomAffine(0, shear=(0, 9, 5, 20), interpolation=T.InterpolationMode.BILINEAR)",
    "T.ColorJitter(0.4, 0.4, 0.4, 0.2)", "T.ColorJitter(contrast=(1, 2))", "T.Grayscale()",
    "T.Grayscale(3)", "T.RandomGrayscale(0.5)", "T.RandomInvert()", "T.GaussianBlur((3, 5))",
    "T.RandomApply([T.CenterCrop(4)])", "T.RandomChoice([T.CenterCrop(4), T.Pad(1)], [1, 2])",
    "T.Lambda(lambda image: image)",
]  # fmt: skip
TENSORS_ONLY = [
    "T.Normalize((0.5, 0.4, 0.3), (0.2, 0.3, 0.4))",
    "T.Normalize([0.5], [0.5])",
    "T.RandomErasing()",
    "T.RandomErasing(1, value='random')",
    "T.ConvertImageDtype(t.uint8)",
    "T.Compose([T.ToPILImage(), T.PILToTensor(), T.ConvertImageDtype(t.int16)])",
]
VERSIONS = pytest.mark.parametrize("version", ["v1", "v2"])


def transform_of(torch, vision, version, code):
    random.seed(0)
    return eval(
        code, {"t": torch, "T": vision.transforms.v2 if version == "v2" else vision.transforms}
    )


@VERSIONS
@pytest.mark.parametrize("code", TRANSFORMS)
def test_on_pil_images(assert_same_vision, version, code):
    def program(torch, vision):
        transform = transform_of(torch, vision, version, code)
        images = [Image.fromarray(PIXELS), Image.fromarray(PIXELS[..., 0])] * 2
        return [vision.transforms.ToTensor()(transform(image)) for image in images]

    assert_same_vision(program)


@VERSIONS
@pytest.mark.parametrize("code", TRANSFORMS + TENSORS_ONLY)
def test_on_tensors(assert_same_vision, version, code):
    def program(torch, vision):
        transform = transform_of(torch, vision, version, code)
        image = vision.transforms.ToTensor()(PIXELS)
        batch = image if "PIL" in code else torch.stack([image, image.flip(0)])
        return [transform(images) for images in (image, batch, image)]

    assert_same_vision(program)


def test_v2_treats_the_images_of_a_sample_alike_and_leaves_the_rest(assert_same_vision):
    def program(torch, vision):
        v2 = vision.transforms.v2
        steps = [v2.ToImage(), v2.RandomCrop(9), v2.ToDtype(torch.float32, scale=True)]
        pipeline = v2.Compose([*steps, v2.Normalize([0.5], [0.2]), v2.ToPureTensor()])
        image, label = Image.fromarray(PIXELS), torch.arange(3)
        flip = v2.RandomHorizontalFlip(1)
        return pipeline(image, {"depth": image.convert("L"), "label": label}, 7), flip(
            label[None], label
        )

    assert_same_vision(program)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"nrow": 2, "padding": 1, "pad_value": 0.5},
        {"normalize": True, "padding": 0},
        {"normalize": True, "scale_each": True},
        {"normalize": True, "value_range": (-1, 1)},
    ],
)
def test_grids_and_saved_images(assert_same_vision, tmp_path, options):
    def program(torch, vision):
        batch = torch.rand(5, 3, 4, 6) * 3 - 1
        inputs = (batch, batch[:, :1], list(batch), batch[0], batch[0, 0])
        vision.utils.save_image(batch, tmp_path / "grid.png", **options)
        saved = torch.from_numpy(np.array(Image.open(tmp_path / "grid.png")))
        return [vision.utils.make_grid(images, **options) for images in inputs], saved

    assert_same_vision(program)


@pytest.mark.parametrize("mode", ["BILINEAR", "BICUBIC", "NEAREST_EXACT"])
@pytest.mark.parametrize("antialias", [False, True])
def test_v2_resizes_bytes_to_the_same_bytes(assert_same_vision, mode, antialias):
    def program(torch, vision):
        T = vision.transforms.v2
        image = torch.from_numpy(PIXELS).permute(2, 0, 1)
        options = {"interpolation": T.InterpolationMode[mode], "antialias": antialias}
        return [
            T.Resize((11, 47), **options)(image),
            T.functional.resize(image[None], [37, 13], **options),
            T.functional.resized_crop(image, 1, 2, 19, 23, [7, 9], **options),
        ]

    assert_same_vision(program)


@pytest.mark.parametrize(
    "code",
    [
        "T.RandomIoUCrop()",
        "T.RandomZoomOut(p=1)",
        "T.RandomPerspective(p=1)",
        "T.ElasticTransform(9.0, 2.0)",
        "T.Compose([T.RandomCrop(12), T.SanitizeBoundingBoxes(3)])",
        "T.RandomPhotometricDistort(p=1)",
    ],
)
def test_boxes_masks_and_key_points_follow_their_image(assert_same_vision, code):
    def program(torch, vision):
        kinds, canvas = vision.tv_tensors, {"canvas_size": (21, 30)}
        target = {
            "boxes": kinds.BoundingBoxes(
                [[2.0, 3, 15, 18], [9, 1, 28, 9]], format="XYXY", **canvas
            ),
            "points": kinds.KeyPoints([[[3.0, 4]], [[13, 9]]], **canvas),
            "masks": kinds.Mask(torch.rand(2, 21, 30) > 0.5),
            "labels": torch.tensor([1, 2]),
        }
        transform = transform_of(torch, vision, "v2", code)
        image, target = transform(kinds.Image(torch.rand(3, 21, 30)), target)
        return image, target, [type(each).__name__ for each in target.values()]

    assert_same_vision(program, tolerance=(1e-4, 1e-4))


@pytest.mark.parametrize("code", ["T.TrivialAugmentWide()", "T.RandAugment()", "T.AugMix()"])
def test_policies_draw_the_same_augmentations(assert_same_vision, code):
    def program(torch, vision):
        transform = transform_of(torch, vision, "v2", code)
        # With one odd and one even side, a quarter turn would put each pixel halfway between two.
        return [transform(torch.rand(3, 21, 31)) for _ in range(12)]

    assert_same_vision(program, tolerance=(1e-4, 1e-4))


def test_draws_follow_the_default_dtype(assert_same_vision):
    def program(torch, vision):
        T = vision.transforms
        steps = T.Compose([T.RandomResizedCrop(8), T.RandomHorizontalFlip(), T.ToTensor()])
        torch.set_default_dtype(torch.float64)
        try:
            return [steps(Image.fromarray(PIXELS)) for _ in range(4)]
        finally:
            torch.set_default_dtype(torch.float32)

    assert_same_vision(program)


def test_drawn_boxes(assert_same_vision):
    def program(torch, vision):
        image, draw = torch.zeros(3, 30, 30, dtype=torch.uint8), vision.utils.draw_bounding_boxes
        upright, turned = (
            torch.tensor([[2, 3, 20, 9]]),
            torch.tensor([[5, 5, 20, 8, 18, 20, 3, 17]]),
        )
        return draw(image, upright, ["a"], fill=True), draw(image, turned)

    assert_same_vision(program)


def test_the_policies_magnitudes_have_pytorchs_bits(assert_same_vision):
    ends = [(0.0, 32.0, 31), (0.0, 150 / 331 * 224, 31), (255.0, 0.0, 10), (-0.7, 0.99, 64)]
    assert_same_vision(lambda torch, _: [torch.linspace(*x).view(torch.int32) for x in ends])
