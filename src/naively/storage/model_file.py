"""The model file: an uncompressed ZIP of `model.json` and `arrays.bin`. It holds data alone, never code."""

import json
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from naively import __version__
from naively.arrays import Array
from naively.atomic import replacing
from naively.errors import ModelFileError, NaivelyError
from naively.model.model import Model
from naively.model.tagger import Tagger
from naively.storage.migrations import VERSION, migrate
from naively.storage.model_layout import describe, rebuild
from naively.tallies.tally import require

FORMAT = "naively model"
_DTYPES = ("|u1", "<i4", "<i8", "<f4", "<f8")


def save(model: Model, path: str | os.PathLike[str]) -> None:
    arrays: list[Array] = []
    size = 0

    def refer(array: Array) -> dict[str, Any]:
        nonlocal size
        arrays.append(np.ascontiguousarray(array).ravel())
        reference = {"dtype": array.dtype.str, "offset": size, "length": array.size}
        size += array.nbytes + -array.nbytes % 8
        return reference

    with model.lock.held:
        model.label_tuning() if isinstance(model, Tagger) else model.tuned()
        model = model.copy()
    description = {"format": FORMAT, "version": VERSION, "written_by": __version__} | describe(model)
    text = json.dumps(description, default=refer, allow_nan=False)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        # A bare ZipInfo has a fixed date, so the same model makes the same bytes.
        archive.writestr(zipfile.ZipInfo("model.json"), text)
        with archive.open(zipfile.ZipInfo("arrays.bin"), "w", force_zip64=True) as member:
            for array in arrays:
                member.write(array.view(np.uint8).data)
                member.write(bytes(-array.nbytes % 8))


def is_model(path: str) -> bool:
    if not (Path(path).is_file() and zipfile.is_zipfile(path)):
        return False
    with zipfile.ZipFile(path) as archive:
        return "model.json" in archive.namelist()


def load(path: str | os.PathLike[str]) -> Model:
    with Path(path).open("rb") as file:
        if file.read(4) != b"PK\x03\x04":
            raise ModelFileError(
                f"{path} is not a naively model, or is damaged. Models come from `naively train` or `save`."
            )
        try:
            with zipfile.ZipFile(file) as archive:
                return _read(archive, path)
        except ModelFileError:
            raise
        except Exception as error:
            if isinstance(error, NaivelyError) and isinstance(error.__context__, ImportError):
                raise
            # Whatever a file makes the reader trip over, the user's remedy is the same.
            raise ModelFileError(f"{path} is damaged ({error}). Restore it from a copy, or train again.") from error


def _read(archive: zipfile.ZipFile, path: object) -> Model:
    def member(name: str) -> bytes:
        # Stored as it is, a member cannot be larger than the file. Reading it checks its CRC.
        require(archive.getinfo(name).compress_type == zipfile.ZIP_STORED, f"{name} is compressed")
        return archive.read(name)

    description = json.loads(member("model.json")) if "model.json" in archive.namelist() else {}
    if description.get("format") != FORMAT:
        raise ModelFileError(f"{path} is not a naively model, or is damaged: it is a ZIP file of something else.")
    if description["version"] > VERSION:
        raise ModelFileError(
            f"{path} has model format {description['version']}, from a newer naively. "
            f"This one ({__version__}) reads up to format {VERSION}. Upgrade naively to use it."
        )
    require(description["version"] >= 1, "its version is not valid")
    migrate(description)
    data = member("arrays.bin")

    def fetch(reference: dict[str, Any]) -> Array:
        is_valid = reference["dtype"] in _DTYPES and reference["length"] >= 0 and reference["offset"] % 8 == 0
        require(is_valid, "an array is described wrongly")
        return np.frombuffer(data, reference["dtype"], reference["length"], reference["offset"])

    return rebuild(description, fetch)
