import numpy as np
import pytest
from PIL import Image

from tablab._standins.torchvision import models


@pytest.mark.parametrize(
    "code",
    [
        "m.resnet18(num_classes=5)",
        "m.ResNet(m.resnet.Bottleneck, [1, 2, 1, 1], 5, True, 2, 4, [False, True, False])",
    ],
)
def test_a_seeded_resnet_has_torchvisions_weights_and_output(assert_same_vision, code):
    def program(torch, vision):
        model = eval(code, {"m": vision.models}).eval()
        with torch.no_grad():
            return list(model.state_dict()), repr(model), model(torch.rand(1, 3, 20, 20))

    assert_same_vision(program, tolerance=(1e-4, 1e-5))


@pytest.mark.parametrize("name", [name for name in models.resnet.__all__ if "Weights" in name])
def test_published_weights_have_torchvisions_addresses(real_vision, name):
    def described(weights):
        return {key: (w.url, w.transforms().resize_size) for key, w in weights.__members__.items()}

    assert described(getattr(models, name)) == described(getattr(real_vision.models, name))


def test_the_weights_preprocessing(assert_same_vision):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (50, 70, 3), dtype=np.uint8))
    assert_same_vision(
        lambda torch, vision: vision.models.ResNet50_Weights.DEFAULT.transforms()(image)
    )
