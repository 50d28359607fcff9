"""The MNIST digits of LeCun, Cortes and Burges."""

import gzip
import os
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError

SIDE = 28
_TRAINING_DIGITS = 60_000


class Digits(NamedTuple):
    images: Array  # (digits, 28, 28) of uint8.
    labels: Array

    def take(self, chosen: slice | Array) -> "Digits":
        return Digits(self.images[chosen], self.labels[chosen])


def load_mnist(folder: str = "") -> tuple[Digits, Digits]:
    """Return the training and test digits, from `folder`, $HSOM_DATA/mnist, or a download."""
    shared = Path(os.environ.get("HSOM_DATA", ""), "mnist")
    if not folder and not ("HSOM_DATA" in os.environ and shared.is_dir()):
        return _download()
    path = Path(folder).expanduser() if folder else shared
    return _read_digits(path, "train"), _read_digits(path, "t10k")


def _download() -> tuple[Digits, Digits]:
    from sklearn import datasets

    try:
        images, labels = datasets.fetch_openml(
            "mnist_784", version=1, return_X_y=True, as_frame=False, parser="liac-arff"
        )
    except OSError as error:
        raise InputError(
            f"Could not download MNIST ({error}). Name a folder with its idx files: --mnist DIR."
        ) from None
    digits = Digits(images.astype(np.uint8).reshape(-1, SIDE, SIDE), labels.astype(np.uint8))
    return digits.take(slice(_TRAINING_DIGITS)), digits.take(slice(_TRAINING_DIGITS, None))


def _read_digits(folder: Path, part: str) -> Digits:
    images, labels = _read_idx(folder, f"{part}-images", 3), _read_idx(folder, f"{part}-labels", 1)
    if images.shape != (len(labels), SIDE, SIDE) or not 0 <= labels.max(initial=0) <= 9:
        raise InputError(f"The {part} files in {folder} are not 28x28 digits with one label each.")
    return Digits(images, labels)


def _read_idx(folder: Path, stem: str, dimensions: int) -> Array:
    # Copies spell it "-idx3-ubyte" or ".idx3-ubyte", packed or not.
    paths = sorted(path for path in folder.glob(f"{stem}?idx*") if path.is_file())
    if not paths:
        raise InputError(f"{folder} holds no {stem}-idx{dimensions}-ubyte, packed or not.")
    try:
        content = paths[0].read_bytes()
        content = gzip.decompress(content) if paths[0].suffix == ".gz" else content
        shape = np.frombuffer(content, ">u4", dimensions, offset=4)
        return np.frombuffer(content, np.uint8, offset=4 + 4 * dimensions).reshape(shape)
    except (EOFError, ValueError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{paths[0]} is cut short or not an idx file: {error}") from None
