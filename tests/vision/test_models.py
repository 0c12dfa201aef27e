import numpy as np
import pytest
from PIL import Image

import tablab.torch
import torch
from tablab._standins.torchvision import models


@pytest.mark.parametrize(
    "code",
    [
        "m.resnet18(num_classes=5)",
        "m.ResNet(m.resnet.Bottleneck, [1, 2, 1, 1], 5, True, 2, 4, [False, True, False])",
        "m.mobilenet_v2(num_classes=5, width_mult=0.35)",
        "m.DenseNet(4, (2, 3), 8, num_classes=5)",
    ],
)
def test_a_seeded_model_has_torchvisions_weights_and_output(assert_same_vision, code):
    def program(torch, vision):
        model = eval(code, {"m": vision.models}).eval()
        with torch.no_grad():
            return list(model.state_dict()), repr(model), model(torch.rand(1, 3, 20, 20))

    assert_same_vision(program, tolerance=(1e-4, 1e-5))


@pytest.mark.parametrize("name", [name for name in dir(models) if "Weights" in name])
def test_published_weights_have_torchvisions_addresses(real_vision, name):
    def described(weights):
        members = weights.__members__.items()
        return {key: (w.url, w.transforms().resize_size) for key, w in members if "FEAT" not in key}

    assert described(getattr(models, name)) == described(getattr(real_vision.models, name))


def test_the_weights_preprocessing(assert_same_vision):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (50, 70, 3), dtype=np.uint8))
    assert_same_vision(
        lambda torch, vision: vision.models.ResNet50_Weights.DEFAULT.transforms()(image)
    )


@pytest.mark.parametrize("name", ["alexnet", "vgg11_bn", "vgg13", "vgg16", "vgg19", "densenet161"])
def test_large_models_have_torchvisions_layers(real_vision, monkeypatch, name):
    for method in ("uniform_", "normal_"):  # Drawing 140 million weights takes seconds.
        monkeypatch.setattr(tablab.torch.Tensor, method, lambda self, *a, **k: self)
    with torch.device("meta"):
        expected = real_vision.models.get_model(name)
    assert repr(models.get_model(name)) == repr(expected)


def test_densenets_published_names_are_updated():
    old = {"features.denseblock1.denselayer2.norm.1.weight": 0, "features.conv0.weight": 1}
    assert list(models.DenseNet121_Weights.DEFAULT._for_model(old)) == [
        "features.denseblock1.denselayer2.norm1.weight",
        "features.conv0.weight",
    ]
