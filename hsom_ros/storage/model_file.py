"""Model files: a NumPy archive of named arrays, and a JSON header that says how to rebuild."""

import copy
import hashlib
import io
import json
import os
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeVar

import numpy as np
from numpy.lib import format as npy

from hsom_ros.common.arrays import Array, allowance, check_ranges
from hsom_ros.common.errors import InputError, brief
from hsom_ros.common.locking import StateLock, in_turn
from hsom_ros.storage.atomic_files import replacing
from hsom_ros.storage.renames import rename_simulator_states, renamed_from_format_1

FORMAT_VERSION = 2
MAX_FILE_BYTES = 8 * 2**30
MAX_HEADER_BYTES = 16 * 2**20
# Padding makes a map of one node 16 times its saved size, and scratch space is not saved.
_GROWTH, _SPARE_BYTES = 32, 64 * 2**20

ModelT = TypeVar("ModelT", bound="Model")
PathLike = str | os.PathLike[str]


class ModelFile(NamedTuple):
    kind: str  # The public name of the model's class.
    description: dict[str, Any]
    arrays: Mapping[str, Array]
    format: int = FORMAT_VERSION
    checksum: str = ""  # Of the file that it was read from.


def write_model(path: PathLike, model: ModelFile) -> str:
    """Write `model` to exactly `path`, and return its checksum.

    A file already there stays whole until this one is.
    """
    facts = {"format": model.format, "kind": model.kind, "description": model.description}
    header = json.dumps(facts).encode()
    if len(header) > MAX_HEADER_BYTES:
        raise InputError(f"Cannot save {path}: its names, notes and settings pass 16 MiB.")
    arrays: dict[str, Any] = {"header": np.array(header)}
    for name, array in model.arrays.items():
        arrays[name] = array.view(npy.drop_metadata(array.dtype))
    checksum = _checksum(arrays)
    with replacing(path) as file:
        np.savez(file, **arrays, checksum=checksum)
    return checksum.item().decode()


def is_model_file(path: Path) -> bool:
    """Whether `path` begins as `write_model` begins a file. The rest may be damaged."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(512)
    return start.startswith(b"PK") and b"header.npy" in start and b'{"format": ' in start


def checksum_of(path: Path) -> str | None:
    """Return the checksum that a model file states, if it can be read, without checking it."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open("checksum.npy") as member:
            return _as_array(member.read(1024)).item().decode()
    except Exception:  # As in read_model.
        return None


def read_model(path: PathLike) -> ModelFile:
    """Read a model file, or say why it is not one. Its arrays are read-only."""
    try:
        file = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    try:
        with file:
            return _read_archive(file)
    except InputError as error:
        raise InputError(f"{path} {error}") from None
    except MemoryError:
        raise InputError(f"{path} does not fit in the memory that is free.") from None
    except Exception as error:  # zipfile, NumPy and json raise a dozen kinds between them.
        cause = brief(str(error))
        raise InputError(f"{path} is cut short, corrupt or not a model file: {cause}.") from None


def _read_archive(file: BinaryIO) -> ModelFile:
    size = os.fstat(file.fileno()).st_size
    if size > MAX_FILE_BYTES:
        raise InputError(f"has {size} bytes; the limit for a model file is 8 GiB.")
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        packed = any(member.compress_type != zipfile.ZIP_STORED for member in members)
        if packed or sum(member.compress_size for member in members) > size:
            raise InputError("is compressed or corrupt: a model file unpacks to its own size.")
        if archive.getinfo("header.npy").compress_size > MAX_HEADER_BYTES + 1024:
            raise InputError("has a header of more than 16 MiB, which is the limit.")
        header = json.loads(_as_array(archive.read("header.npy")).item())
        if header["format"] > FORMAT_VERSION:
            raise InputError(
                f"has format {brief(header['format'])}, but this hsom_ros reads up to "
                f"{FORMAT_VERSION}. Upgrade hsom_ros to open it."
            )
        arrays = {m.filename.removesuffix(".npy"): _as_array(archive.read(m)) for m in members}
    checksum = arrays.pop("checksum").tobytes()
    if checksum != _checksum(arrays).tobytes():
        raise InputError("is corrupt or was edited: its contents do not match its checksum.")
    del arrays["header"]
    kind, description = str(header["kind"]), dict(header["description"])
    if header["format"] == 1:
        arrays = renamed_from_format_1(arrays)
        rename_simulator_states(description)
    return ModelFile(kind, description, arrays, header["format"], checksum.decode())


def _as_array(content: bytes) -> Array:
    """View a .npy file as an array. NumPy's reader would allocate whatever shape it claims."""
    stream = io.BytesIO(content)
    npy.read_magic(stream)
    shape, fortran_order, dtype = npy.read_array_header_1_0(stream)
    values = np.frombuffer(content, dtype, offset=stream.tell())
    return values.reshape(shape, order="F" if fortran_order else "C")


def _checksum(arrays: Mapping[str, Array]) -> Array:
    """The archive checks each array by itself. This also finds one that is lost or replaced."""
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(json.dumps([name, array.shape, array.dtype.descr]).encode())
        digest.update(array.ravel("A").view(np.uint8).data)
    return np.array(digest.hexdigest().encode())


def saved_array(
    saved: Mapping[str, Array], name: str, shape: tuple[int | None, ...], dtype: Any
) -> Array:
    """Return the array `name` if it has this shape (None is any length), type and ranges."""
    if name not in saved:
        raise InputError(f"The array {name!r} is absent.")
    found, dtype = saved[name], np.dtype(dtype)
    lengths = zip(shape, found.shape, strict=False)
    fits = found.ndim == len(shape) and all(wanted in (None, n) for wanted, n in lengths)
    if not fits or found.dtype != dtype:
        raise InputError(
            f"The array {name!r} does not have the shape or type that the model needs."
        )
    check_ranges(name, found, dtype)
    return found


def fill_arrays(live: Mapping[str, Array], saved: Mapping[str, Array]) -> None:
    """Copy each saved array into the live one of its name."""
    for name, array in live.items():
        array[...] = saved_array(saved, name, array.shape, array.dtype)


def named_arrays(state: Any) -> dict[str, Array]:
    """Return the arrays in a tree of NamedTuples by their paths, but for `scratch` ones."""
    found: dict[str, Array] = {}
    for name, value in state._asdict().items():
        if name.startswith("scratch"):
            continue
        if isinstance(value, tuple):
            found |= prefixed(name, named_arrays(value))
        elif isinstance(value, np.ndarray):
            found[name] = value
    return found


def prefixed(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Name one part's arrays for the model that holds it."""
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def _copied(array: Array) -> Array:
    """Copy as bytes: NumPy would leave the padding between a record's fields unset."""
    return array.view(f"V{array.itemsize}").copy("A").view(array.dtype)


class Savable(ABC):
    """Saving, from any thread. Whatever changes the model holds `_lock` meanwhile."""

    def __init__(self) -> None:
        self._lock = StateLock()
        # Of the files that it was loaded from and saved as, by which Checkpoints knows its folder.
        self._checksums: dict[str, set[str]] = {}

    @abstractmethod
    def _live_file(self) -> ModelFile:
        """Return the contents of its file, as views that change as the model runs."""

    @in_turn
    def to_file(self) -> ModelFile:
        """Return what `save` writes: a copy of the model as it is between two calls."""
        live = self._live_file()
        arrays = {name: _copied(array) for name, array in live.arrays.items()}
        return live._replace(description=copy.deepcopy(live.description), arrays=arrays)

    def save(self, path: PathLike) -> None:
        """Save so that a loaded copy carries on exactly as this model would.

        Another thread may be running the model. It waits only while the arrays are copied.
        """
        self._checksums["saved"] = {write_model(path, self.to_file())}


class Model(Savable):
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

    def _live_file(self) -> ModelFile:
        return ModelFile(type(self).__name__, self.describe(), self.arrays())

    @classmethod
    def restore(cls: type[ModelT], saved: ModelFile) -> ModelT:
        """Rebuild a model from its file's contents. `hsom_ros.load` calls this."""
        size = sum(array.nbytes for array in saved.arrays.values())
        with allowance(_GROWTH * size + _SPARE_BYTES):
            model = cls.from_description(saved.description)
        model.fill(saved)
        return model

    def fill(self, saved: ModelFile) -> None:
        """Take the saved arrays. A model whose arrays differ between formats migrates them here."""
        fill_arrays(self.arrays(), saved.arrays)
