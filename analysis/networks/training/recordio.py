"""InsightFace's training sets: MXNet's RecordIO, a `.rec` of records with an `.idx` of their offsets.

A record is a magic number, a word with its length and whether it goes on, and a payload padded to four bytes.
The payload is a header (a count of labels, one label, two ids), those labels if there are any, and a picture.
"""

import struct
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image

from analysis.compute.progress import progress
from analysis.errors import UserError
from analysis.io.files import read_input
from analysis.networks.pictures import unpack_picture

MAGIC = struct.pack("<I", 0xCED7230A)
HEADER = struct.Struct("<IfQQ")
LENGTH_BITS = 29  # the bits above say which part of a payload a record holds
WHOLE = 0
LAST_PART = 3
MAX_RECORD_BYTES = 2**24


class RecordSet:
    """Faces in a `.rec` file. `labels` numbers the identity of each picture, from 0."""

    def __init__(self, path: Path) -> None:
        self.path = path
        keys, offsets = _read_index(path.with_suffix(".idx"))
        with path.open("rb") as file:
            labels, picture = self._record(file, int(offsets[0]))
            if not picture:  # the first record then says where the pictures end, and notes on identities begin
                offsets = offsets[(keys > keys[0]) & (keys < labels[0])]
            identities = [self._identity(file, int(offset)) for offset in progress(offsets, "Reading labels")]
        self.offsets = offsets
        self.labels = np.unique(identities, return_inverse=True)[1]
        self.n_left_out = 0

    def picture(self, index: int) -> Image.Image:
        """Return one aligned picture."""
        with self.path.open("rb") as file:
            _labels, data = self._record(file, int(self.offsets[index]))
        return unpack_picture(data, f"{self.path}, byte {self.offsets[index]:,}")

    def _identity(self, file: IO[bytes], offset: int) -> float:
        labels, _picture = self._record(file, offset)
        return labels[0]

    def _record(self, file: IO[bytes], offset: int) -> tuple[tuple[float, ...], bytes]:
        """Return the labels and the picture."""
        try:
            payload = _payload(file, offset)
            n_labels, label, *_ids = HEADER.unpack_from(payload)
            labels = struct.unpack_from(f"<{n_labels}f", payload, HEADER.size) if n_labels else (label,)
            if not 0 <= labels[0] < 2**31:
                raise ValueError("its label is no identity")
            return labels, payload[HEADER.size + 4 * n_labels :]
        except (ValueError, struct.error) as error:
            raise UserError(
                f"{self.path}, byte {offset:,}: the record is cut short or damaged ({error}). "
                "Copy the .rec and .idx again."
            ) from error


def _payload(file: IO[bytes], offset: int) -> bytes:
    file.seek(offset)
    payload = b""
    while True:
        magic, word = struct.unpack("<4sI", file.read(8))
        part, length = divmod(word, 2**LENGTH_BITS)
        if magic != MAGIC or len(payload) + length > MAX_RECORD_BYTES:
            raise ValueError("no record of up to 16 MiB starts there")
        data = file.read(length)
        if len(data) < length:
            raise ValueError("the file ends within it")
        if part in {WHOLE, LAST_PART}:
            return payload + data
        payload += data + MAGIC  # a writer splits a payload wherever that holds the magic number


def _read_index(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Return the records' numbers in order, and their offsets in the `.rec`."""
    if not path.is_file():
        raise UserError(f"{path}: there is no such file. Put the .idx beside its .rec.")
    try:
        rows = np.array(read_input(path).split(), np.int64).reshape(-1, 2)
        if not 0 <= rows.min() <= rows.max() < 2**44:
            raise ValueError
    except UserError:
        raise
    except (ValueError, OverflowError) as error:
        raise UserError(
            f"{path}: each line must hold a record's number and its offset. Copy the file again."
        ) from error
    rows = rows[rows[:, 0].argsort(kind="stable")]
    return rows[:, 0], rows[:, 1]
