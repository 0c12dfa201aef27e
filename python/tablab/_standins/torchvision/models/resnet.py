"""ResNet (He et al., 2016), ResNeXt and Wide ResNet, with torchvision's parameter names."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tablab._standins.torchvision.models._weights import WeightsEnum, builder
from tablab.torch import nn
from tablab.torch._tensor import Tensor

__all__ = [
    "ResNeXt50_32X4D_Weights",
    "ResNeXt101_32X8D_Weights",
    "ResNet",
    "ResNet18_Weights",
    "ResNet34_Weights",
    "ResNet50_Weights",
    "ResNet101_Weights",
    "ResNet152_Weights",
    "Wide_ResNet50_2_Weights",
    "Wide_ResNet101_2_Weights",
    "resnet18",
    "resnet34",
    "resnet50",
    "resnet101",
    "resnet152",
    "resnext50_32x4d",
    "resnext101_32x8d",
    "wide_resnet50_2",
    "wide_resnet101_2",
]

_Norm = Callable[[int], nn.Module]


def conv3x3(
    in_planes: int, out_planes: int, stride: int = 1, groups: int = 1, dilation: int = 1
) -> nn.Conv2d:
    return nn.Conv2d(in_planes, out_planes, 3, stride, dilation, dilation, groups, bias=False)


def conv1x1(in_planes: int, out_planes: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(in_planes, out_planes, 1, stride, bias=False)


class _Residual(nn.Module):
    expansion = 1

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: nn.Module | None = None,
        groups: int = 1,
        base_width: int = 64,
        dilation: int = 1,
        norm_layer: _Norm | None = None,
    ) -> None:
        super().__init__()
        self.stride = stride
        self._build(inplanes, planes, groups, base_width, dilation, norm_layer or nn.BatchNorm2d)
        self.downsample = downsample

    def _build(
        self, inputs: int, planes: int, groups: int, base_width: int, dilation: int, norm: _Norm
    ) -> None:
        raise NotImplementedError

    def _joined(self, x: Tensor, branch: Tensor) -> Any:
        return self.relu(branch + (x if self.downsample is None else self.downsample(x)))

    relu: nn.Module


class BasicBlock(_Residual):
    def _build(
        self, inputs: int, planes: int, groups: int, base_width: int, dilation: int, norm: _Norm
    ) -> None:
        if (groups, base_width, dilation) != (1, 64, 1):
            raise ValueError("BasicBlock only supports groups=1, base_width=64 and dilation=1")
        self.conv1 = conv3x3(inputs, planes, self.stride)
        self.bn1 = norm(planes)
        self.relu = nn.ReLU(inplace=True)
        self.conv2 = conv3x3(planes, planes)
        self.bn2 = norm(planes)

    def forward(self, x: Tensor) -> Any:
        branch = self.relu(self.bn1(self.conv1(x)))
        return self._joined(x, self.bn2(self.conv2(branch)))


class Bottleneck(_Residual):
    expansion = 4

    def _build(
        self, inputs: int, planes: int, groups: int, base_width: int, dilation: int, norm: _Norm
    ) -> None:
        width = planes * base_width // 64 * groups
        self.conv1 = conv1x1(inputs, width)
        self.bn1 = norm(width)
        self.conv2 = conv3x3(width, width, self.stride, groups, dilation)
        self.bn2 = norm(width)
        self.conv3 = conv1x1(width, planes * self.expansion)
        self.bn3 = norm(planes * self.expansion)
        self.relu = nn.ReLU(inplace=True)

    def forward(self, x: Tensor) -> Any:
        branch = self.relu(self.bn1(self.conv1(x)))
        branch = self.relu(self.bn2(self.conv2(branch)))
        return self._joined(x, self.bn3(self.conv3(branch)))


class ResNet(nn.Module):
    def __init__(
        self,
        block: Any,
        layers: Sequence[int],
        num_classes: int = 1000,
        zero_init_residual: bool = False,
        groups: int = 1,
        width_per_group: int = 64,
        replace_stride_with_dilation: Sequence[bool] | None = None,
        norm_layer: _Norm | None = None,
    ) -> None:
        super().__init__()
        second, third, fourth = replace_stride_with_dilation or (False, False, False)
        self._norm_layer = norm_layer or nn.BatchNorm2d
        self.inplanes = 64
        self.dilation = 1
        self.groups = groups
        self.base_width = width_per_group
        self.conv1 = nn.Conv2d(3, 64, 7, stride=2, padding=3, bias=False)
        self.bn1 = self._norm_layer(64)
        self.relu = nn.ReLU(inplace=True)
        self.maxpool = nn.MaxPool2d(3, stride=2, padding=1)
        self.layer1 = self._make_layer(block, 64, layers[0])
        self.layer2 = self._make_layer(block, 128, layers[1], 2, second)
        self.layer3 = self._make_layer(block, 256, layers[2], 2, third)
        self.layer4 = self._make_layer(block, 512, layers[3], 2, fourth)
        self.avgpool = nn.AdaptiveAvgPool2d((1, 1))
        self.fc = nn.Linear(512 * block.expansion, num_classes)
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight, mode="fan_out", nonlinearity="relu")
            elif zero_init_residual and isinstance(module, _Residual):
                last: Any = module.bn3 if isinstance(module, Bottleneck) else module.bn2
                nn.init.zeros_(last.weight)

    def _make_layer(
        self, block: Any, planes: int, blocks: int, stride: int = 1, dilate: bool = False
    ) -> nn.Sequential:
        norm, outputs = self._norm_layer, planes * block.expansion
        widths = (self.groups, self.base_width)
        first_dilation = self.dilation
        if dilate:
            self.dilation, stride = self.dilation * stride, 1
        shortcut = None
        if stride != 1 or self.inplanes != outputs:
            shortcut = nn.Sequential(conv1x1(self.inplanes, outputs, stride), norm(outputs))
        stage = [block(self.inplanes, planes, stride, shortcut, *widths, first_dilation, norm)]
        for _ in range(blocks - 1):
            stage.append(block(outputs, planes, 1, None, *widths, self.dilation, norm))
        self.inplanes = outputs
        return nn.Sequential(*stage)

    def _forward_impl(self, x: Tensor) -> Any:
        x = self.maxpool(self.relu(self.bn1(self.conv1(x))))
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.fc(self.avgpool(x).flatten(1))

    def forward(self, x: Tensor) -> Any:
        return self._forward_impl(x)


class ResNet18_Weights(WeightsEnum):
    IMAGENET1K_V1 = DEFAULT = ("resnet18-f37072fd", 256)


class ResNet34_Weights(WeightsEnum):
    IMAGENET1K_V1 = DEFAULT = ("resnet34-b627a593", 256)


class ResNet50_Weights(WeightsEnum):
    IMAGENET1K_V1 = ("resnet50-0676ba61", 256)
    IMAGENET1K_V2 = DEFAULT = ("resnet50-11ad3fa6", 232)


class ResNet101_Weights(WeightsEnum):
    IMAGENET1K_V1 = ("resnet101-63fe2227", 256)
    IMAGENET1K_V2 = DEFAULT = ("resnet101-cd907fc2", 232)


class ResNet152_Weights(WeightsEnum):
    IMAGENET1K_V1 = ("resnet152-394f9c45", 256)
    IMAGENET1K_V2 = DEFAULT = ("resnet152-f82ba261", 232)


class ResNeXt50_32X4D_Weights(WeightsEnum):
    IMAGENET1K_V1 = ("resnext50_32x4d-7cdf4587", 256)
    IMAGENET1K_V2 = DEFAULT = ("resnext50_32x4d-1a0047aa", 232)


class ResNeXt101_32X8D_Weights(WeightsEnum):
    IMAGENET1K_V1 = ("resnext101_32x8d-8ba56ff5", 256)
    IMAGENET1K_V2 = DEFAULT = ("resnext101_32x8d-110c445d", 232)


class Wide_ResNet50_2_Weights(WeightsEnum):
    IMAGENET1K_V1 = ("wide_resnet50_2-95faca4d", 256)
    IMAGENET1K_V2 = DEFAULT = ("wide_resnet50_2-9ba9bcbe", 232)


class Wide_ResNet101_2_Weights(WeightsEnum):
    IMAGENET1K_V1 = ("wide_resnet101_2-32ee1156", 256)
    IMAGENET1K_V2 = DEFAULT = ("wide_resnet101_2-d733dc28", 232)


_DEPTH_50 = (3, 4, 6, 3)
_DEPTH_101 = (3, 4, 23, 3)

resnet18 = builder(ResNet18_Weights, ResNet, BasicBlock, (2, 2, 2, 2))
resnet34 = builder(ResNet34_Weights, ResNet, BasicBlock, (3, 4, 6, 3))
resnet50 = builder(ResNet50_Weights, ResNet, Bottleneck, _DEPTH_50)
resnet101 = builder(ResNet101_Weights, ResNet, Bottleneck, _DEPTH_101)
resnet152 = builder(ResNet152_Weights, ResNet, Bottleneck, (3, 8, 36, 3))
resnext50_32x4d = builder(
    ResNeXt50_32X4D_Weights, ResNet, Bottleneck, _DEPTH_50, groups=32, width_per_group=4
)
resnext101_32x8d = builder(
    ResNeXt101_32X8D_Weights, ResNet, Bottleneck, _DEPTH_101, groups=32, width_per_group=8
)
wide_resnet50_2 = builder(
    Wide_ResNet50_2_Weights, ResNet, Bottleneck, _DEPTH_50, width_per_group=128
)
wide_resnet101_2 = builder(
    Wide_ResNet101_2_Weights, ResNet, Bottleneck, _DEPTH_101, width_per_group=128
)
