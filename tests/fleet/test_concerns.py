import pytest

from spancast.fleet.summary import Outcome, concerns_of
from spancast.operation.health import Health


@pytest.mark.parametrize(
    ("days", "coverage", "is_marked"),
    [(1, 0.2, False), (8, 0.82, False), (8, 0.7, True), (30, 0.82, True), (30, 0.86, False)],
)
def test_a_short_record_must_be_further_off(days, coverage, is_marked):
    site = Outcome("north", "updated", health=Health(0.9, coverage, days=days))
    assert [note.code for note in concerns_of(site, 0)] == ["band-too-narrow"] * is_marked
