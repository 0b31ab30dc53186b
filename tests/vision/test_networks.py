"""The networks against torchvision's, and their trained weights from a local server."""

import hashlib

import numpy as np
import pytest
from PIL import Image
from twins import assert_same, assert_twins

import minigrad
from minigrad.vision import models
from minigrad.vision.files import DataError
from minigrad.vision.models import weights as downloads

WEIGHTS = [name for name in models.__all__ if name.endswith("_Weights")]


def models_of(lib):
    return models if lib is minigrad else pytest.importorskip("torchvision.models")


@pytest.mark.parametrize("name", ["resnet18", "resnet50", "squeezenet1_0"])
def test_a_network_matches_torchvision(name):
    def program(lib):
        model = getattr(models_of(lib), name)(num_classes=3).eval()
        return model(lib.rand(1, 3, 32, 32)), list(model.state_dict())

    pytest.importorskip("torchvision")
    assert_twins(program, rtol=1e-3)


@pytest.mark.parametrize(("name", "size"), [("resnet18", 11_689_512), ("squeezenet1_0", 1_248_424)])
def test_a_network_has_its_published_size(name, size):
    assert sum(p.numel() for p in getattr(models, name)().parameters()) == size


@pytest.mark.parametrize("name", WEIGHTS)
def test_addresses_and_transforms_match_torchvision(name):
    photo = Image.fromarray(np.random.default_rng(0).integers(256, size=(40, 50, 3), dtype="u1"))

    def program(lib):
        members = getattr(models_of(lib), name).__members__
        return {key: (x.url, x.transforms()(photo)) for key, x in members.items()}

    pytest.importorskip("torchvision")
    assert_twins(program)


def test_a_photograph_is_cropped_and_normalised():
    prepared = models.ResNet18_Weights.DEFAULT.transforms()(Image.new("RGB", (50, 40), "red"))
    assert prepared.shape == (3, 224, 224)
    assert prepared[:, 9, 9].tolist() == pytest.approx([2.2489, -2.0357, -1.8044], abs=1e-4)


@pytest.fixture
def published(tmp_path, server, monkeypatch):
    """A tiny network's weights, served as PyTorch serves its own, and the file that holds them."""
    folder, url = server
    monkeypatch.setattr(downloads, "URL", url)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "home"))
    minigrad.save(minigrad.nn.Linear(1, 1000).state_dict(), file := folder / "tiny.pth")
    file = file.rename(folder / f"tiny-{hashlib.sha256(file.read_bytes()).hexdigest()[:8]}.pth")
    names = dict.fromkeys(["IMAGENET1K_V1", "DEFAULT"], (file.name, 256))
    return downloads.Weights("Tiny_Weights", names), file


def tiny(on_offer, pretrained=False, weights=None, num_classes=1000):
    make = lambda count: minigrad.nn.Linear(1, count)  # noqa: E731
    return downloads.built(make, on_offer, pretrained, weights, num_classes)


def test_weights_are_downloaded_once_to_where_pytorch_keeps_them(published, tmp_path):
    on_offer, file = published
    expected = minigrad.load(file)
    assert_same(tiny(on_offer, pretrained=True).state_dict(), expected)
    assert [x.name for x in (tmp_path / "home/hub/checkpoints").iterdir()] == [file.name]
    file.unlink()
    for weights in on_offer.DEFAULT, "DEFAULT", "Tiny_Weights.IMAGENET1K_V1", True:
        assert_same(tiny(on_offer, weights=weights).state_dict(), expected)
    assert not tiny(on_offer).weight.equal(expected["weight"])


def test_a_damaged_download_is_not_kept(published, tmp_path):
    on_offer, file = published
    file.write_bytes(file.read_bytes()[:-1])
    with pytest.raises(DataError, match="checksum is wrong"):
        tiny(on_offer, pretrained=True)
    assert not list((tmp_path / "home/hub/checkpoints").iterdir())


def test_wrong_requests_are_refused_before_any_download(published):
    with pytest.raises(ValueError, match="IMAGENET1K_V1, DEFAULT, not 'V3'"):
        models.resnet18(weights="V3")
    with pytest.raises(ValueError, match="ResNet34_Weights"):
        models.resnet18(weights=models.ResNet34_Weights.DEFAULT)
    with pytest.raises(ValueError, match="replace the network's last layer"):
        models.resnet18(pretrained=True, num_classes=10)
    with pytest.raises(NotImplementedError, match="builds only"):
        models.vgg16()
