"""Data sets of labelled pictures. Each reads the same files as its namesake in torchvision."""

# This file is a list of public names, which `name as name` makes public to type checkers.
# ruff: noqa: I001

from .base import FakeData as FakeData, VisionDataset as VisionDataset
from .celeba import CelebA as CelebA
from .cifar import CIFAR10 as CIFAR10, CIFAR100 as CIFAR100
from .folder import DatasetFolder as DatasetFolder, ImageFolder as ImageFolder
from .mnist import EMNIST as EMNIST, KMNIST as KMNIST, MNIST as MNIST, FashionMNIST as FashionMNIST
from .qmnist import QMNIST as QMNIST
from .svhn import SVHN as SVHN
from .usps import USPS as USPS
