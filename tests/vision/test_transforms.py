"""The transforms against values worked out by hand and, where it is installed, torchvision."""

import random
from importlib import import_module

import numpy as np
import pytest
from PIL import Image
from twins import assert_same, assert_twins

import minigrad
from minigrad.vision import transforms, utils
from minigrad.vision.transforms import functional

PIXELS = np.random.default_rng(0).integers(256, size=(12, 17, 3), dtype=np.uint8)
# These move whole pixels, so they give exactly the same for Pillow's pictures and for tensors.
MOVES = [
    ("CenterCrop", (5,), {}),
    ("CenterCrop", ((15, 8),), {}),
    ("Pad", ((1, 2),), {"fill": 9}),
    ("Pad", ((1, 2, 3, 0),), {"padding_mode": "edge"}),
    ("Pad", (3,), {"padding_mode": "symmetric"}),
    ("RandomCrop", (8, 2), {"padding_mode": "reflect"}),
    ("RandomCrop", (14,), {"pad_if_needed": True}),
    ("RandomHorizontalFlip", (), {}),
    ("RandomVerticalFlip", (0.7,), {}),
    ("RandomInvert", (), {}),
    ("RandomAffine", (0, (0.3, 0.2)), {"fill": 7}),
]
BLENDS = [
    ("Resize", (5,), {}),
    ("Resize", ((20, 9), 3), {}),
    ("Resize", (20,), {"max_size": 24}),
    ("RandomResizedCrop", (6,), {}),
    ("RandomResizedCrop", (6, (2, 3)), {}),
    ("RandomRotation", (40,), {}),
    ("RandomRotation", ((10, 80),), {"expand": True, "fill": 5}),
    ("RandomRotation", (30,), {"center": (3, 4), "interpolation": 2}),
    ("RandomAffine", (30, (0.1, 0.2), (0.8, 1.2), (-9, 9, -5, 5)), {"interpolation": 2}),
    ("RandomAffine", (10,), {"shear": 20, "center": (3, 4)}),
    ("Grayscale", (), {}),
    ("Grayscale", (3,), {}),
    ("RandomGrayscale", (0.6,), {}),
    ("ColorJitter", (0.4, 0.4, 0.4), {}),
    ("ColorJitter", (), {"hue": 0.4}),
    ("GaussianBlur", ((3, 5),), {}),
]


def vision_of(lib):
    return (
        import_module("minigrad.vision") if lib is minigrad else pytest.importorskip("torchvision")
    )


def picture(mode):
    return Image.fromarray(PIXELS).convert(mode)


@pytest.mark.parametrize(("name", "args", "options"), MOVES + BLENDS)
@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("kind", ["Pillow", "bytes", "floats"])
def test_transforms_match_torchvision(name, args, options, mode, kind):
    def program(lib):
        T = vision_of(lib).transforms
        start = {"Pillow": lambda x: x, "bytes": T.PILToTensor(), "floats": T.ToTensor()}[kind]
        results = [getattr(T, name)(*args, **options)(start(picture(mode))) for _ in range(4)]
        return [T.PILToTensor()(x) if kind == "Pillow" else x for x in results], lib.rand(1)

    if (name, args, mode) == ("Grayscale", (3,), "L") and kind != "Pillow":
        pytest.skip("torchvision gives a grey tensor one channel, though asked for three")
    rounds = kind != "floats" and (name, args, options) in BLENDS
    assert_twins(program, atol=1 if rounds else 1e-4)


@pytest.mark.parametrize(("name", "args", "options"), MOVES + BLENDS)
def test_pictures_and_tensors_are_changed_alike(name, args, options):
    transform, results = getattr(transforms, name)(*args, **options), []
    smooth = picture("RGB").resize((3, 2)).resize((17, 12), Image.Resampling.BICUBIC)
    for steps in [transform, functional.pil_to_tensor], [functional.pil_to_tensor, transform]:
        minigrad.manual_seed(3)
        results.append(transforms.Compose(steps)(smooth).float())
    assert results[0].shape == results[1].shape
    gaps = (results[0] - results[1]).abs()
    # Pillow rounds otherwise, and does not blend a turned picture's border with the fill.
    assert gaps.max() == 0 if (name, args, options) in MOVES else gaps.median() <= 1


def test_moves_by_hand():
    x = minigrad.arange(6).reshape(1, 2, 3)
    assert functional.hflip(x).tolist() == [[[2, 1, 0], [5, 4, 3]]]
    assert functional.crop(x, 1, -1, 2, 3).tolist() == [[[0, 3, 4], [0, 0, 0]]]
    assert functional.pad(x, (1, 0), padding_mode="reflect")[0, 0].tolist() == [1, 0, 1, 2, 1]
    assert functional.rotate(x[..., :2], 90).tolist() == [[[1, 4], [0, 3]]]
    assert functional.affine(x, 0, (1, 0), 1, 0, fill=9).tolist() == [[[9, 0, 1], [9, 3, 4]]]
    moved = functional.affine(x.expand(2, 2, 3), 0, (0, 1), 1, 0, fill=[7, 8])
    assert moved.tolist() == [[[7, 7, 7], [0, 1, 2]], [[8, 8, 8], [0, 1, 2]]]
    assert functional.resize(picture("L"), 6).size == (8, 6)


def test_a_border_is_blended_with_any_fill_as_torchvision_does():
    def shifted(fill):
        return functional.affine(minigrad.ones(1, 1, 2), 0, (0.5, 0), 1, 0, "bilinear", fill)

    assert [shifted(fill)[0, 0, 0].item() for fill in (None, 0, 2)] == [0.5, 0.25, 1.25]


def test_conversions_by_hand():
    chain = transforms.Compose([transforms.ToTensor(), transforms.Normalize((0, 0.5, 1), 0.5)])
    wanted = (PIXELS / 255 - (0, 0.5, 1)) / 0.5
    np.testing.assert_allclose(chain(picture("RGB")).permute(1, 2, 0), wanted, atol=1e-6)
    floats = transforms.v2.ToDtype(minigrad.float32, True)(transforms.v2.ToImage()(PIXELS))
    assert_same(floats, functional.to_tensor(PIXELS))
    assert functional.to_pil_image(
        functional.convert_image_dtype(floats, minigrad.uint8)
    ) == picture("RGB")


def test_the_rest_matches_torchvision():
    def program(lib):
        vision = vision_of(lib)
        T, batch = vision.transforms, lib.randn(5, 1, 6, 7)
        random.seed(0)
        either = T.RandomChoice([T.RandomErasing(0.8), T.RandomErasing(0.8, value="random")])
        chain = T.Compose([T.RandomApply([T.Lambda(lambda x: -x)]), either])
        return (
            [chain(batch[0]) for _ in range(8)],
            [T.ToTensor()(picture(mode)) for mode in ("1", "P", "RGBA", "F", "I")],
            T.ToTensor()(T.ToPILImage()(batch[0].sigmoid())),
            vision.utils.make_grid(batch, 3, 1, pad_value=0.5),
            vision.utils.make_grid(list(batch), normalize=True, scale_each=True),
            vision.utils.make_grid(batch[0, 0], normalize=True, value_range=(-1, 1)),
            vision.datasets.FakeData(3, (3, 4, 5), transform=T.ToTensor())[2],
        )

    assert_twins(program)


def test_a_saved_grid(tmp_path):
    batch = minigrad.tensor([-1.0, 0.0, 3.0], requires_grad=True).reshape(3, 1, 1, 1)
    utils.save_image(batch, tmp_path / "grid.png", nrow=2, padding=1, normalize=True, pad_value=1)
    with Image.open(tmp_path / "grid.png") as saved:
        assert (saved.mode, saved.size) == ("RGB", (5, 5))
        assert np.asarray(saved)[1, :, 0].tolist() == [255, 0, 255, 64, 255]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: transforms.Normalize(0, 1)(picture("L")), "ToTensor before"),
        (lambda: transforms.Normalize([0] * 3, [1] * 3)(minigrad.ones(1, 2, 2)), "3 means"),
        (lambda: transforms.Normalize(0, 0)(minigrad.ones(1, 2, 2)), "deviation of 0"),
        (lambda: transforms.ToTensor()(minigrad.ones(2, 2)), "not a Tensor"),
        (lambda: transforms.Resize(4)(PIXELS), "ndarray.*ToPILImage"),
        (lambda: transforms.RandomCrop(20)(picture("L")), "12x17.*20x20"),
        (lambda: transforms.RandomRotation(-5), "degrees"),
        (lambda: transforms.ToPILImage()(minigrad.ones(8, 8, 3)), "1 to 4 channels"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


@pytest.mark.parametrize(("size", "expected"), [((0.7 * 12, 0.7 * 17), (12, 8)), (6.9, (6, 6))])
def test_a_centre_crop_takes_fractions(size, expected):
    assert functional.center_crop(Image.fromarray(PIXELS), size).size == expected
    assert_twins(
        lambda lib: (
            vision_of(lib)
            .transforms.functional.center_crop(Image.fromarray(PIXELS), size)
            .tobytes()
        )
    )
