"""The error for bad input, and how each interface spells the options that a message names.

A message is written once, naming options as the command does: "Pass --tz Europe/Madrid." Whoever
shows it calls `spelled` with their own `Interface`, so that Python says `tz="Europe/Madrid"`, a
fleet names the key in sites.toml, and HTTP names the query parameter.
"""

import re
from enum import Enum, auto


class Interface(Enum):
    """A way of using spancast. Each gives options in its own way."""

    COMMAND = auto()
    PYTHON = auto()
    FLEET = auto()
    HTTP = auto()


# What these interfaces take directly. Every other option of a site is a key in sites.toml.
_FLEET_FLAGS = {"out", "jobs", "issued", "test-from", "pages", "cluster", "to"}
_QUERY_PARAMETERS = {"accept", "issued", "withdraw"}

# The word after an option is its value if it could not be an ordinary word of the sentence: it has
# a digit, a capital or a sign in it, or a colon follows it, or it is one of these choices. A date
# and its time of day are one value, and so is text in double quotes.
_CHOICES = "start|end|point|comma|first|last|mean|paper|default|wind|solar|load|full|brief|now"
_WORD = rf"""(?!--|["(])(?:[a-z]*[^a-z\s,.:;)]\S*?|[a-z]+\.\w\S*?|[a-z]+(?=:)|{_CHOICES})"""
_VALUE = rf"""[\d-]{{10}} \d\d:\d\d\S*?|"[^"]*"|{_WORD}"""
_WORD_END = r"(?=[,.:;)]*(?:\s|$))"
_OPTION = re.compile(
    rf'"[^"]*"|(?<![^\s(])--(?P<name>[a-z][a-z-]*)(?: (?P<value>{_VALUE}))?{_WORD_END}'
)


def spelled(message: str, interface: Interface) -> str:
    """Rewrite each `--option value` in a message as users of this interface would give it.

    Text in double quotes, such as a column's name, is the user's own and is left alone.
    """

    def spell(found: re.Match[str]) -> str:
        name, value = found["name"], found["value"]
        if name is None or (interface is Interface.FLEET and name in _FLEET_FLAGS):
            return found[0]
        key = name.replace("-", "_")
        if interface is Interface.HTTP and name in _QUERY_PARAMETERS:
            return f"?{key}={value or ''}"
        literal = value if not value or re.fullmatch(r'-?[\d.]+|".*"', value) else f'"{value}"'
        if interface is Interface.PYTHON:
            return f"{key}={literal or ''}"
        return f"{key} = {literal} in sites.toml" if literal else f"`{key}` in sites.toml"

    return message if interface is Interface.COMMAND else _OPTION.sub(spell, message)


class InputError(ValueError):
    """Input that cannot be used. One line gives the place, the cause and the way out.

    `str(error)` names options as Python does. To put the message inside another, use `message`.
    """

    @property
    def message(self) -> str:
        """The message as it was written, with options named as the command names them."""
        return str(self.args[0])

    def __str__(self) -> str:
        return spelled(self.message, Interface.PYTHON)


class SpancastWarning(UserWarning):
    """The job was done, but the user should know something about it. `args[0]` is the `Note`."""


def missing_extra(what: str, package: str, extra: str) -> InputError:
    """The error for a feature whose optional package is not installed."""
    return InputError(
        f"""{what} needs {package}. In spancast's clone, run: pip install ".[{extra}]\""""
    )
