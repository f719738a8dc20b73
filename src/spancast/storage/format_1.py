"""The record in a format 1 file: a zip of model.json and one .npy for each type of number."""

import io
import json
import math
import zipfile
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from spancast.storage.codec import ARRAY_KINDS, array_entry
from spancast.storage.damage import MAX_JSON_BYTES, check_size, foreign

MAGIC = b"PK\x03\x04"
_DOCUMENT = "model.json"
_FEEDS = ("columns", "weather", "available", "costs")
_OF_THE_INTAKE = ("read_options", "habits", "column", "unit", "known_ahead", "weather_units")
_OF_THE_HISTORY = ("clock", "start", "step", "period", "envelope")


def read_record(file: BinaryIO, name: str) -> tuple[dict[str, Any], dict[str, bytes]]:
    """Read a format 1 file's data and settings, laid out as in format 2, and their arrays.

    Its learned state is not read. `name` is for messages.
    """
    with zipfile.ZipFile(file) as archive:
        if _DOCUMENT not in archive.namelist():
            raise foreign(name)
        unpacked = sum(member.file_size for member in archive.infolist())
        check_size(name, unpacked - MAX_JSON_BYTES, archive.getinfo(_DOCUMENT).file_size)
        document = json.loads(_unpack(archive, _DOCUMENT))
        if not isinstance(document, dict) or document.get("format") != "spancast model":
            raise foreign(name)
        members = [member for member in archive.namelist() if member.endswith(".npy")]
        pools = {one.removesuffix(".npy"): _pool(_unpack(archive, one)) for one in members}
    parts: dict[str, bytes] = {}
    record = _with_named_arrays(_record(document["state"]["fields"]), pools, parts)
    return record, parts


def checksums(source: Path | BinaryIO) -> tuple[int, ...]:
    """The CRC of each member of the zip, which tell one save from another."""
    with zipfile.ZipFile(source) as archive:
        return tuple(member.CRC for member in archive.infolist())


def _record(site: dict[str, Any]) -> dict[str, Any]:
    """The entries of the record, from where they stood in format 1's tree."""
    intake, engine = site["intake"]["fields"], site["engine"]["fields"]
    history, ledger = engine["history"]["fields"], engine["ledger"]["fields"]
    return {
        "options": engine["options"],
        **{name: intake[name] for name in _OF_THE_INTAKE},
        **{name: history[name] for name in _OF_THE_HISTORY},
        "readings": history["values"],
        "finer_readings": intake["finer"],
        "feeds": {"dict": [[name, history[name]] for name in _FEEDS if history[name]]},
        "pending": ledger["waiting"],
        "settled": ledger["record"],
        "read_until": engine["now"],
        "listing": site["listing"],
        "last_issue": site["last_issue"],
    }


def _with_named_arrays(data: Any, pools: dict[str, NDArray[Any]], parts: dict[str, bytes]) -> Any:
    """Convert the array entries in format 1's JSON to format 2's, and add their bytes to `parts`.

    Format 1 kept all arrays of one type end to end, in `pools`. A file whose arrays claim more
    bytes than those hold is refused.
    """
    match data:
        case {"array": [str(kind), int(start), list(shape), order]}:
            array = pools[kind][start : start + math.prod(shape)].reshape(shape, order=order)
            taken = array.nbytes + sum(map(len, parts.values()))
            if taken > sum(pool.nbytes for pool in pools.values()):
                raise ValueError("arrays overlap")
            name = str(len(parts))
            entry, parts[name] = array_entry(array, name)
            return entry
        case {"scalar": [str(kind), int(start)]}:
            return pools[kind][start].item()
        case dict():
            return {key: _with_named_arrays(item, pools, parts) for key, item in data.items()}
        case list():
            return [_with_named_arrays(item, pools, parts) for item in data]
    return data


def _unpack(archive: zipfile.ZipFile, name: str) -> bytes:
    """A member's bytes: no more than the size that the zip states, whatever it really holds."""
    member = archive.getinfo(name)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("zipfile unpacks other methods without a bound")
    with archive.open(member) as file:
        return file.read(member.file_size + 1)


def _pool(content: bytes) -> NDArray[Any]:
    """The array in a .npy file. Unlike `np.load`, this allocates nothing on the header's word."""
    file = io.BytesIO(content)
    np.lib.format.read_magic(file)
    shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    if dtype.kind not in ARRAY_KINDS:
        raise TypeError("an array does not hold numbers")
    return np.frombuffer(content, dtype, offset=file.tell()).reshape(shape)
