"""Model files: a NumPy archive of named arrays, and a JSON header that says how to rebuild."""

import json
import os
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hsom_ros.core.arrays import Array
from hsom_ros.core.errors import InputError
from hsom_ros.core.files import replacing

FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 8 * 2**30

ModelT = TypeVar("ModelT", bound="Model")
PathLike = str | os.PathLike[str]


class ModelFile(NamedTuple):
    kind: str  # The public name of the model's class.
    description: dict[str, Any]
    arrays: Mapping[str, Array]


def write_model(path: PathLike, model: ModelFile) -> None:
    """Write `model` to exactly `path`. A file already there stays whole until this one is."""
    header = {"format": FORMAT_VERSION, "kind": model.kind, "description": model.description}
    arrays: dict[str, Any] = {"header": np.array(json.dumps(header).encode()), **model.arrays}
    with replacing(path) as file:
        np.savez(file, **arrays)


def read_model(path: PathLike) -> ModelFile:
    """Read a model file, or say why it is not one."""
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if size > MAX_UNPACKED_BYTES:
                raise InputError(f"{path} unpacks to {size} bytes; the limit is 8 GiB.")
            header = json.loads(_read_array(archive, "header.npy").item())
            if header["format"] > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format {header['format']}, but this hsom_ros reads up to "
                    f"{FORMAT_VERSION}. Upgrade hsom_ros to open it."
                )
            arrays = {
                name.removesuffix(".npy"): _read_array(archive, name)
                for name in archive.namelist()
                if name != "header.npy"
            }
            return ModelFile(header["kind"], header["description"], arrays)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is cut short, corrupt or not a model file: {error}") from None


def _read_array(archive: zipfile.ZipFile, name: str) -> Array:
    with archive.open(name) as member:
        return np.lib.format.read_array(member, allow_pickle=False)


def prefixed(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Name one part's arrays for the model that holds it."""
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


class Model(ABC):
    """Saving and loading, for a model whose description fixes the shapes of its arrays."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """Return, as data that JSON can hold, all that `from_description` needs."""

    @classmethod
    @abstractmethod
    def from_description(cls: type[ModelT], description: dict[str, Any]) -> ModelT:
        """Build a model like the one described, that has learned nothing."""

    @abstractmethod
    def arrays(self) -> dict[str, Array]:
        """Return, by name, live views of all the arrays that change as the model runs."""

    def save(self, path: PathLike) -> None:
        """Save so that a loaded copy carries on exactly as this model would."""
        write_model(path, ModelFile(type(self).__name__, self.describe(), self.arrays()))

    @classmethod
    def restore(cls: type[ModelT], saved: ModelFile) -> ModelT:
        """Rebuild a model from its file's contents. `hsom_ros.load` calls this."""
        model = cls.from_description(saved.description)
        for name, array in model.arrays().items():
            found = saved.arrays.get(name)
            if found is None or (found.shape, found.dtype) != (array.shape, array.dtype):
                raise InputError(f"The array {name!r} is absent or does not fit the model.")
            array[...] = found
        return model
