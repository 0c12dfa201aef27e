"""Image datasets. Their files lie where torchvision puts them, so a folder works with both."""

from tablab._standins.torchvision.datasets import utils
from tablab._standins.torchvision.datasets.cifar import CIFAR10, CIFAR100
from tablab._standins.torchvision.datasets.folder import DatasetFolder, ImageFolder
from tablab._standins.torchvision.datasets.mnist import KMNIST, MNIST, FashionMNIST
from tablab._standins.torchvision.datasets.vision import VisionDataset

__all__ = [
    "CIFAR10",
    "CIFAR100",
    "KMNIST",
    "MNIST",
    "DatasetFolder",
    "FashionMNIST",
    "ImageFolder",
    "VisionDataset",
    "utils",
]
