"""A tree of dataclasses as JSON and named arrays, and back, exact to the bit.

Classes come from the type hints of the code that reads, never from the data.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, is_dataclass
from enum import Enum
from functools import cache, lru_cache
from typing import Any, Protocol

import numpy as np
import orjson
from numpy.typing import NDArray

from spancast.storage.damage import refusing_damage
from spancast.storage.hints import (
    Hint,
    can_defer,
    class_of,
    deferring,
    hint_of,
    outline,
    saved_fields,
    unfetched,
)

ARRAY_KINDS = "biuf"
_LARGE_BYTES = 2**14
"""From this size on, an array is worth leaving unread until it is used."""
_UNREAD = object()
_SURROGATES = re.compile("[\ud800-\udfff]")
"""In the name of a file that is not UTF-8. JSON cannot hold them."""
_VERBATIM = frozenset({type(None), bool, int})
_PLAIN = _VERBATIM | {float, str}


class Parts(Protocol):
    """The bytes of each array, by its name."""

    def __getitem__(self, name: str, /) -> bytes: ...


def arrays_in(data: Any) -> Iterator[list[Any]]:
    """The name, type, shape and order of every array in encoded data."""
    if type(data) is dict:
        if type(entry := data.get("array")) is list:
            yield entry
            return
        data = list(data.get("fields", data).values())
    if type(data) is list:
        for item in data:
            if type(item) in (dict, list):
                yield from arrays_in(item)


def array_entry(array: NDArray[Any], name: str) -> tuple[dict[str, Any], bytes]:
    """An array's entry in the JSON document, and its bytes, which are stored under `name`."""
    # BLAS rounds by an array's layout, so that is kept too.
    order = "F" if array.flags.fnc else "C"
    return {"array": [name, array.dtype.str, list(array.shape), order]}, array.tobytes("A")


@dataclass
class Encoder:
    """Turns a tree of dataclasses into JSON data, and gathers its arrays' bytes in `parts`.

    `concrete` gives the class that stands for each abstract one in the hints.
    """

    concrete: Mapping[type, type]
    source: Parts | None = None
    """Where the result will go. An array that is there and was never read is left as None."""
    parts: dict[str, bytes | None] = field(default_factory=dict)
    _large_arrays: int = 0

    def encode(self, value: Any, hint: Any) -> Any:
        """A value as JSON data. One that could not be decoded is refused, before any write."""
        return self._encode(value, hint_of(hint), "")

    def _encode(self, value: Any, hint: Hint, place: str) -> Any:
        """Encode any value. `place` is its path in the tree, which names its arrays."""
        kind = type(value)
        if kind in _PLAIN:
            return _plain(hint.checked(value))
        if kind is np.ndarray:
            return self._other(hint.checked(value), place)
        if kind is dict:
            keys, values = hint.items(dict, 2)
            pairs = [
                [self._encode(key, keys, ""), self._encode(item, values, f"{place}/{key!r}")]
                for key, item in value.items()
            ]
            return {"dict": pairs}
        if kind is list or kind is tuple:
            hinted = enumerate(zip(value, hint.items(kind, len(value)), strict=True))
            items = [self._encode(item, of, f"{place}/{at}") for at, (item, of) in hinted]
            return items if kind is list else {"tuple": items}
        if is_dataclass(kind := class_of(value)):
            if kind not in map(self.concrete.get, hint.classes, hint.classes):
                raise hint.refusal(kind)
            return self._instance(value, kind, place)
        return self._other(hint.checked(value), place)

    def _instance(self, instance: Any, kind: type, place: str) -> dict[str, Any]:
        """Encode a dataclass, whose path in the tree is `place`.

        The result's `large` names the fields with large arrays, which a reader may load on demand.
        A field that was never loaded keeps its old encoding, and its arrays are not written again.
        """
        given, large, unread = {}, [], unfetched(instance)
        for name, hint in saved_fields(kind).items():
            before, own = self._large_arrays, f"{place}/{name}"
            if name in unread and (kept := unread[name].parts_still_at(own, self.source)):
                self.parts |= dict.fromkeys(kept)
                given[name], self._large_arrays = unread[name].data, before + 1
            else:
                given[name] = self._encode(getattr(instance, name), hint, own)
            if self._large_arrays > before:
                large.append(name)
        return {"fields": given, "large": large} if large else {"fields": given}

    def _other(self, value: Any, place: str) -> Any:
        """Encode an array, a NumPy scalar or a member of an enumeration."""
        if isinstance(value, np.ndarray) and value.dtype.kind in ARRAY_KINDS:
            self._large_arrays += value.nbytes >= _LARGE_BYTES
            entry, self.parts[place] = array_entry(value, place)
            return entry
        if isinstance(value, np.generic) and value.dtype.kind in ARRAY_KINDS:
            # NumPy promotes its own scalars unlike Python's.
            return {"scalar": [value.dtype.str, value.tobytes().hex()]}
        if isinstance(value, Enum | np.str_):
            return _plain(value)
        raise TypeError(f"a {type(value).__name__} cannot be saved: {value!r:.60}")


def _plain(value: Any) -> Any:
    """A number, text or member of an enumeration as JSON can hold it, infinities included."""
    if type(value) in _VERBATIM:
        return value
    if type(value) is float:
        return value if math.isfinite(value) else {"float": repr(value)}
    if isinstance(value, Enum):
        return value.value
    if value.isascii() or not _SURROGATES.search(value):
        return str(value)
    return {"text": value.encode(errors="surrogatepass").hex()}


@dataclass
class Decoder:
    """Turns what an `Encoder` made back into objects.

    Data that does not suit the hints raises one of the errors that `refusing_damage` knows.
    """

    concrete: Mapping[type, type]
    parts: Parts
    deferred_from: str | None = None
    """The file's name, if large fields are to be read only when they are used."""
    _taken: set[str] = field(default_factory=set)

    def decode(self, data: Any, hint: Any) -> Any:
        """The value that this data stands for, which must suit the type hint."""
        return self._decode(data, hint_of(hint))

    def _decode(self, data: Any, hint: Hint) -> Any:
        """Decode any value, by the one key that says what form it has."""
        if type(data) in _PLAIN:
            return hint.checked(data)
        if type(data) is list:
            return list(map(self._decode, data, hint.items(list, len(data))))
        if "fields" in data:
            return self._instance(data["fields"], data.get("large", ()), hint)
        ((form, content),) = data.items()
        match form:
            case "array":
                name, kind, shape, order = content
                if name in self._taken:
                    raise ValueError("arrays overlap")
                self._taken.add(name)
                data = _numbers(self.parts[name], kind).reshape(shape, order=order)
            case "dict":
                keys, values = hint.items(dict, 2)
                return {self._decode(k, keys): self._decode(v, values) for k, v in content}
            case "tuple" if type(content) is list:
                return tuple(map(self._decode, content, hint.items(tuple, len(content))))
            case "scalar":
                kind, digits = content
                data = _numbers(bytes.fromhex(digits), kind)[0]
            case "text":
                data = bytes.fromhex(content).decode(errors="surrogatepass")
            case "float":
                data = float(content)
            case _:
                raise TypeError("an entry is of no known kind")
        return hint.checked(data)

    def _instance(self, given: dict[str, Any], large: Sequence[str], hint: Hint) -> Any:
        """Decode the fields `given` as the first dataclass in the hint that has them all.

        A field that they lack takes its default. When reading lazily, those named in `large` are
        loaded on first use. A frozen instance that is costly to check is shared between files.
        """
        for choice, _ in hint.choices:
            kind: type = self.concrete.get(choice, choice)
            if is_dataclass(kind) and given.keys() <= (hints := saved_fields(kind)).keys():
                if not large and _is_checked_value(kind):
                    return _value(kind, orjson.dumps(given))
                later = {}
                if large and self.deferred_from and can_defer(kind) and len(given) == len(hints):
                    later = {name: _Later(self, given[name], hints[name]) for name in large}
                ready = {
                    name: self._decode(data, hints[name])
                    for name, data in given.items()
                    if name not in later
                }
                return deferring(kind, ready, later) if later else kind(**ready)
        raise TypeError(f"the fields do not make {hint.source}")


@dataclass
class _Later:
    """Fetches a field, once, for an instance and its shallow copies."""

    decoder: Decoder
    data: Any
    hint: Hint
    value: Any = _UNREAD

    def __call__(self) -> Any:
        if self.value is _UNREAD:
            with refusing_damage(self.decoder.deferred_from or ""):
                self.value = self.decoder._decode(self.data, self.hint)
        return self.value

    def parts_still_at(self, place: str, parts: Parts | None) -> list[str]:
        """The names of this field's arrays, if a save at the path `place` can leave them alone.

        That needs it to be still unread, in the same file `parts` and at the same path. Otherwise
        the list is empty.
        """
        if self.decoder.parts is not parts or self.value is not _UNREAD:
            return []
        names = [entry[0] for entry in arrays_in(self.data)]
        return names if all(f"{name}/".startswith(f"{place}/") for name in names) else []


@cache
def _is_checked_value(kind: Any) -> bool:
    """Whether instances can be shared among files: frozen, without arrays, and costly to check."""
    is_frozen = kind.__dataclass_params__.frozen
    return is_frozen and hasattr(kind, "__post_init__") and "ndarray" not in outline(kind, {})


@lru_cache(maxsize=64)
def _value(kind: Any, text: bytes) -> Any:
    """One shared instance for these fields, so that a fleet checks each set of options once."""
    decode, hints = Decoder({}, {})._decode, saved_fields(kind)
    return kind(**{name: decode(data, hints[name]) for name, data in orjson.loads(text).items()})


def _numbers(content: bytes, kind: str) -> NDArray[Any]:
    stored, native = _number_types(kind)
    return np.frombuffer(content, stored).astype(native)


@lru_cache(maxsize=64)
def _number_types(kind: str) -> tuple[np.dtype[Any], np.dtype[Any]]:
    """An array's stored type, and this machine's for it. Only numbers are let through."""
    if (stored := np.dtype(kind)).kind not in ARRAY_KINDS:
        raise TypeError("an array does not hold numbers")
    return stored, stored if stored.isnative else stored.newbyteorder("=")
