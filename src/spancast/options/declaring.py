"""How one declaration of an option serves the command, the code, `help`, editors and mypy.

Type checkers read a class of options as a dataclass with descriptor-typed fields (PEP 681): its
constructor takes each option's loose type, and its attribute has the converted one.
"""

import ast
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Generic, TypeVar, dataclass_transform, get_args

from spancast.errors import InputError

Given = TypeVar("Given")
Kept = TypeVar("Kept")
Class = TypeVar("Class", bound=type)


def flag(name: str) -> str:
    """An option's name as the command spells it: "--time-column" for "time_column"."""
    return "--" + name.replace("_", "-")


@dataclass
class Option(Generic[Given, Kept]):
    """An option that users give as a `Given`, and that the code reads as a `Kept`.

    None always stands for the default.
    """

    convert: Callable[[Any], Any]
    example: str
    default: Any
    repeats: bool
    """Whether the command takes it several times, as a list."""

    def __set_name__(self, group: type, name: str) -> None:
        self.group, self.name = group, name
        self.given_type, self.kept_type = get_args(inspect.get_annotations(group)[name])

    @property
    def meaning(self) -> str:
        """The docstring under the declaration, which is also what editors show."""
        return _attribute_docstrings(self.group.__module__).get(self.name, "")

    def clean(self, value: Any) -> Any:
        """A user's value as the code keeps it. A bad one is refused, with the option's name."""
        try:
            return self.default if value is None else self.convert(value)
        except (TypeError, ValueError) as fault:
            typed = ",".join(map(str, value)) if isinstance(value, list) else str(value)
            raise InputError(
                f"{flag(self.name)} {' '.join(typed[:60].splitlines())}: {fault}."
            ) from None

    if TYPE_CHECKING:

        def __get__(self, holder: object, owner: type | None = None) -> Kept: ...
        def __set__(self, holder: object, value: Given | None) -> None: ...


def option(
    convert: Callable[[Any], Any], example: str, *, default: Any, repeats: bool = False
) -> Any:
    """Declare an option. `convert` must accept its own result. `example` is shown in `--help`."""
    return Option(convert, example, default, repeats)


@dataclass_transform(eq_default=False, kw_only_default=True, field_specifiers=(option,))
def group(cls: Class) -> Class:
    """Mark a class that only declares options."""
    return cls


@dataclass_transform(eq_default=False, kw_only_default=True, field_specifiers=(option,))
def record(cls: Class) -> Class:
    """Make a frozen dataclass with a field for each option that the class has or inherits."""
    options = _declared_in(cls)
    cls.__annotations__ = {name: one.kept_type for name, one in options.items()}
    for name, one in options.items():
        setattr(cls, name, field(default=one.default, metadata={"option": one}))
    dataclass(frozen=True, kw_only=True)(cls)
    return cls


def options_in(cls: type) -> dict[str, Option[Any, Any]]:
    """The options that a class declares, then those of its bases."""
    return _options_in(cls)


@cache
def _options_in(cls: type) -> dict[str, Option[Any, Any]]:
    if is_dataclass(cls):
        return {one.name: one.metadata["option"] for one in fields(cls)}
    return _declared_in(cls)


def _declared_in(cls: type) -> dict[str, Option[Any, Any]]:
    members = (member for base in cls.__mro__ for member in vars(base).values())
    return {member.name: member for member in members if isinstance(member, Option)}


@cache
def _attribute_docstrings(module: str) -> dict[str, str]:
    """The docstring under each class attribute in a module's source, since Python keeps none."""
    try:
        tree = ast.parse(inspect.getsource(sys.modules[module]))
    except OSError:  # a bundled program has no source
        return {}
    found = {}
    for body in (node.body for node in tree.body if isinstance(node, ast.ClassDef)):
        for pair in pairwise(body):
            match pair:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = " ".join(text.split())
    return found
