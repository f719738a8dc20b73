"""What the codec needs to know of dataclasses: their type hints, and fields that load on demand."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache, cached_property
from itertools import repeat
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

_NUMBERS = (int, float, np.number, np.bool_)


class Hint:
    """A type hint, taken apart once: the classes that it allows, and the hints of their items."""

    def __init__(self, hint: Any) -> None:
        self.source = hint
        self.choices = _choices(hint)
        self.classes = frozenset(kind for kind, _ in self.choices)
        self._items: dict[type, tuple[list[Hint], bool]] = {}

    def checked(self, value: Any) -> Any:
        """The value, if this type hint allows it; otherwise a TypeError is raised.

        Any number passes for any type of number, and a plain value becomes its enumeration's
        member.
        """
        if type(value) in self.classes:
            return value
        for kind, _ in self.choices:
            if not isinstance(kind, type) or kind is Any or isinstance(value, kind):
                return value
            if issubclass(kind, Enum) and value is not None:
                return kind(value)
            if issubclass(kind, _NUMBERS) and isinstance(value, _NUMBERS):
                return value
        raise self.refusal(type(value))

    def items(self, container: type, count: int) -> Iterable["Hint"]:
        """The hint of each item of a list or tuple; for a dict, of its keys and its values."""
        if container not in self._items:
            self._items[container] = self._arguments(container)
        hints, is_fixed = self._items[container]
        if is_fixed and len(hints) != count:
            raise self.refusal(container)
        return hints if is_fixed else repeat(hints[0], count)

    def _arguments(self, container: type) -> tuple[list["Hint"], bool]:
        """The hints of a container's items, and whether there is one for each position."""
        for kind, arguments in self.choices:
            if kind is Any or (isinstance(kind, type) and issubclass(container, kind)):
                is_fixed = kind is tuple or container is dict
                if is_fixed and arguments and arguments[-1] is not ...:
                    return list(map(hint_of, arguments)), True
                return [hint_of(arguments[0] if arguments else Any)], False
        raise self.refusal(container)

    def refusal(self, kind: type) -> TypeError:
        """The error for a value of a class that the hint does not allow."""
        return TypeError(f"a {kind.__name__} stands where {self.source} belongs")


hint_of = cache(Hint)


@cache
def saved_fields(kind: Any) -> dict[str, Hint]:
    """The hint of each field. One that the constructor does not take is a cache."""
    hints = get_type_hints(kind)
    return {one.name: hint_of(hints[one.name]) for one in fields(kind) if one.init}


def _choices(hint: Any) -> list[tuple[Any, tuple[Any, ...]]]:
    """The classes that a hint allows, each with its arguments."""
    if get_origin(hint) in (Union, UnionType):
        return [choice for part in get_args(hint) for choice in _choices(part)]
    return [(get_origin(hint) or hint, get_args(hint))]


def outline(hint: Any, concrete: Mapping[type, type], within: tuple[type, ...] = ()) -> str:
    """The names and types of all the fields under a type hint, to tell when a schema changes.

    `concrete` gives the class that stands for each abstract one. Classes in `within` are only
    named.
    """

    def of(kind: Any, arguments: tuple[Any, ...]) -> str:
        """The text for one class with its type arguments. A dataclass lists its fields."""
        kind = concrete.get(kind, kind) if isinstance(kind, type) else kind
        if kind in within or kind is np.ndarray:
            return str(kind.__name__)
        if isinstance(kind, type) and is_dataclass(kind):
            hints = sorted((name, one.source) for name, one in saved_fields(kind).items())
            inner = (f"{name}:{outline(one, concrete, (*within, kind))}" for name, one in hints)
            return f"({','.join(inner)})"
        inside = ",".join(outline(one, concrete, within) for one in arguments)
        return f"{getattr(kind, '__name__', kind)}[{inside}]"

    return "|".join(of(*choice) for choice in _choices(hint))


_FETCHERS = "_deferred_fields"
_BASES: dict[type, type] = {}


@cache
def can_defer(kind: type) -> bool:
    """Whether the constructor does nothing but store its arguments."""
    has_more = hasattr(kind, "__post_init__") or "__slots__" in vars(kind)
    return not has_more and all(one.init for one in fields(kind))


def deferring(kind: type, ready: Mapping[str, Any], later: Mapping[str, Callable[[], Any]]) -> Any:
    """An instance with the fields in `ready`, and those that calling `later` will give."""
    instance: Any = object.__new__(_subclass(kind))
    vars(instance).update(ready, **{_FETCHERS: later})
    return instance


def class_of(value: Any) -> type:
    """A value's class as it was declared, even if its fields load on demand."""
    return _BASES.get(type(value), type(value))


def unfetched(instance: Any) -> dict[str, Any]:
    """What would fetch each field that has been neither used nor set."""
    if type(instance) not in _BASES:
        return {}
    own = vars(instance)
    return {name: fetch for name, fetch in own.get(_FETCHERS, {}).items() if name not in own}


@cache
def _subclass(kind: type) -> type:
    """A subclass whose fields load on demand, and which pickles and copies as the class itself."""

    def fetching(name: str) -> Any:
        return cached_property(lambda self: vars(self)[_FETCHERS][name]())

    def as_plain(self: Any, protocol: Any) -> Any:
        return object.__new__, (kind,), {one.name: getattr(self, one.name) for one in fields(kind)}

    def shallow_copy(self: Any) -> Any:
        return deferring(kind, vars(self), vars(self)[_FETCHERS])

    members: dict[str, Any] = {one.name: fetching(one.name) for one in fields(kind)}
    members |= {"__reduce_ex__": as_plain, "__copy__": shallow_copy}
    subclass = type(kind)(kind.__name__, (kind,), members)
    _BASES[subclass] = kind
    return subclass
