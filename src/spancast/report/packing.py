"""Charts as a script's text, with their arrays compressed. `charts.js` undoes this.

A column is rounded to whole units of its last decimal, differenced, and split into byte planes
(the delta and shuffle filters of HDF5 and Blosc). Deflate then leaves under two bytes a value.
"""

import base64
import json
import math
import zlib
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spancast.charts.figure import Figure

_USUAL_DIGITS, _MOST_DIGITS = 6, 9
_MISSING = -(2**31)


class _Packer:
    """Gathers the arrays of all the charts on a page, and stores each distinct column once."""

    def __init__(self) -> None:
        self.offsets: dict[bytes, int] = {}
        """Each distinct column once, with the number of bytes before it."""
        self._size = 0

    def _stored(self, whole: NDArray[Any]) -> list[dict[str, Any]]:
        """Add each row of integers to the page's bytes, and return its offset and length there.

        A row is differenced, zigzag-encoded and split into byte planes, so that it compresses well.
        An equal row is stored only once.
        """
        steps = whole.astype("<i4", order="C")
        steps[:, 1:] -= steps[:, :-1].copy()
        zigzag = (steps << 1) ^ (steps >> 31)  # so that a small fall has zeros in its high bytes
        found = []
        for row in zigzag.view(np.uint8).reshape(*whole.shape, 4):
            if (planes := row.tobytes("F")) not in self.offsets:
                self.offsets[planes] = self._size
                self._size += len(planes)
            found.append({"$offset": self.offsets[planes], "length": len(row)})
        return found

    def reference(self, array: Any, decimals: int | None) -> Any:
        """What stands for an array in the JSON: where it is stored, and how to unpack it."""
        if not array.ndim:
            return array.tolist()
        if array.dtype.kind in "fiu":
            columns = self._numbers(array.T if array.ndim == 2 else array[None], decimals)
            return {"$columns": columns} if array.ndim == 2 else columns[0]
        if array.dtype.kind == "M":
            return self._stored(array.astype("M8[m]").view(np.int64)[None])[0] | {"minutes": True}
        texts = {text: code for code, text in enumerate(dict.fromkeys(array.tolist()))}
        codes = np.fromiter(map(texts.get, array.tolist()), np.int64)
        return self._stored(codes[None])[0] | {"texts": list(texts)}

    def _numbers(self, rows: NDArray[Any], decimals: int | None) -> list[dict[str, Any]]:
        """Store each row of floats as integers, and return its offset, length and scale.

        A row keeps `decimals` decimals, or else about six digits, and never over nine, to fit 32
        bits.
        """
        known, scales = np.isfinite(rows), []
        for largest in np.abs(rows).max(axis=1, initial=0, where=known).tolist():
            digits = math.floor(math.log10(largest or 1)) + 1
            wanted = max(_USUAL_DIGITS - digits, 0) if decimals is None else decimals
            scales.append(10.0 ** min(wanted, _MOST_DIGITS - digits))
        whole = np.where(known, np.rint(rows * np.array(scales)[:, None]), _MISSING)
        return [one | {"scale": by} for one, by in zip(self._stored(whole), scales, strict=True)]


def packed(charts: list[list[Figure]]) -> str:
    """The JavaScript that holds a page's charts as JSON, with their arrays compressed.

    Each chart is a list of figures, among which the reader may choose.
    """
    packer = _Packer()

    def text(drawn: Figure) -> str:
        decimals = drawn["layout"].get("meta", {}).get("decimals")
        refer = partial(packer.reference, decimals=decimals)
        return json.dumps(drawn, default=refer, separators=(",", ":"))

    listed = ",".join(f"[{','.join(map(text, choices))}]" for choices in charts)
    listed = listed.replace("<", "\\u003c")
    arrays = base64.b64encode(zlib.compress(b"".join(packer.offsets), 1)).decode()
    return f'const charts = [{listed}], packedArrays = "{arrays}";'
