import copy

import numpy as np
import pytest
from PIL import Image

import tablab.torch
from support.libraries import as_in_the_kernel
from vision import references

CLASSIFIERS = [
    "m.ResNet(m.resnet.Bottleneck, [1, 1, 1, 1], 5, True, 2, 4, [False, True, False])",
    "m.mobilenet_v3_small(num_classes=5, width_mult=0.25)",
    "m.DenseNet(4, (2, 3), 8, num_classes=5, memory_efficient=True)",
    "m.shufflenet_v2_x0_5(num_classes=5)",
    "m.ConvNeXt([m.convnext.CNBlockConfig(8, 16, 1), m.convnext.CNBlockConfig(16, None, 2)], 0.5)",
    "m.VisionTransformer(32, 8, 2, 2, 16, 32, num_classes=5)",
    "m.SwinTransformer([4, 4], 8, [2, 1], [2, 2], [3, 3], num_classes=5)",
    "m.MaxVit((32, 32), 8, 2, [8, 16], [1, 1], 4, 0.2, num_classes=5)",
]


@pytest.mark.parametrize("code", CLASSIFIERS)
def test_a_seeded_model_has_the_weights_and_output_that_it_has_on_pytorch(assert_same_vision, code):
    def program(torch, vision):
        model = eval(code, {"m": vision.models})
        trained = model(torch.rand(4, 3, 32, 32)).shape
        with torch.no_grad():
            output = model.eval()(torch.rand(1, 3, 32, 32))
        return list(model.state_dict()), repr(model), trained, output

    assert_same_vision(program, tolerance=(1e-4, 1e-5))


def test_weights_have_their_class_names_and_preprocessing(assert_same_vision):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (50, 70, 3), dtype=np.uint8))

    def program(torch, vision):
        weights = vision.models.get_model_weights("resnet50").DEFAULT
        names = vision.models.list_models()
        return weights.meta["categories"][:3], weights.transforms()(image), names

    assert_same_vision(program)


@as_in_the_kernel()
def test_the_hub_builds_models_of_every_family(our_vision):
    options = {"weights_backbone": None, "num_classes": 2}
    model = tablab.torch.hub.load("pytorch/vision:v0.10.0", "lraspp_mobilenet_v3_large", **options)
    assert isinstance(model, our_vision.models.segmentation.LRASPP)


@pytest.mark.parametrize("code", [CLASSIFIERS[1], CLASSIFIERS[5], CLASSIFIERS[6]])
def test_features_are_named_and_extracted_as_on_pytorch(assert_same_vision, code):
    def program(torch, vision):
        from torchvision.models import feature_extraction

        model = eval(code, {"m": vision.models}).eval()
        names = feature_extraction.get_graph_node_names(model)
        extractor = feature_extraction.create_feature_extractor(model, names[1][5:40:9])
        with torch.no_grad():
            features = copy.deepcopy(extractor)(torch.rand(1, 3, 32, 32))
        return names, list(extractor.state_dict()), features

    assert_same_vision(program, tolerance=(1e-4, 1e-5))


def test_a_detector_trains_and_predicts_as_on_pytorch(assert_same_vision, real_vision, monkeypatch):
    monkeypatch.setattr(real_vision.ops.boxes, "nms", references.nms)
    for user in (real_vision.ops.poolers, real_vision.models.detection.roi_heads):
        monkeypatch.setattr(user, "roi_align", references.roi_align)

    def program(torch, vision):
        detection = vision.models.detection
        backbone = torch.nn.Conv2d(3, 4, 8, 8)
        backbone.out_channels = 4
        model = detection.MaskRCNN(
            backbone,
            3,
            32,
            32,
            rpn_anchor_generator=detection.rpn.AnchorGenerator(((8, 16),), ((0.5, 1.0),)),
            box_roi_pool=vision.ops.MultiScaleRoIAlign(["0"], 2, 2),
            mask_roi_pool=vision.ops.MultiScaleRoIAlign(["0"], 2, 2),
            box_batch_size_per_image=8,
            box_detections_per_img=3,
            rpn_post_nms_top_n_test=6,
        )
        images = [torch.rand(3, 28, 32)]
        target = {
            "boxes": torch.tensor([[2.0, 3, 15, 18], [9, 1, 28, 9]]),
            "labels": torch.tensor([1, 2]),
            "masks": (torch.rand(2, 28, 32) > 0.5).byte(),
        }
        losses = model(images, [target])
        sum(losses.values()).backward()
        with torch.no_grad():
            return losses, backbone.weight.grad, model.eval()(images)

    assert_same_vision(program, tolerance=(1e-3, 1e-4))
