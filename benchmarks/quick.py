"""The quick tier: the main figures of speed in a few minutes, with no data and no peer."""

from collections.abc import Iterator

from benchmarks import commands, in_memory, service
from benchmarks._measure import Row


def run() -> Iterator[Row]:
    yield from commands.first_steps()
    yield from commands.one_site("wind", 365)
    yield from commands.one_site("load", 365)
    yield from service.run()
    yield from in_memory.many_loads()
