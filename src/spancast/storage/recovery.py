"""Save what is whole in a damaged model file, so that one bad byte does not lock away the
readings."""

from pathlib import Path
from typing import Any

from spancast.storage.codec import arrays_in
from spancast.storage.parts import commits_in


def recovered(path: Path) -> tuple[int, dict[str, Any], dict[str, bytes], str] | None:
    """The format, document and arrays of the newest commit whose readings are whole, if any.

    Damaged learned state is dropped, and so learned again. Any other damaged table is emptied. The
    last item says what was lost, in words.
    """
    for version, document, parts, is_last in commits_in(path):
        record = document.get("record", {})
        if "readings" not in record or _is_damaged(record["readings"], parts):
            continue
        lost = [] if is_last else ["its last update"]
        if _is_damaged(document, parts):
            document.pop("learned", None)
        for name, entry in record.items():
            tables = entry["dict"] if name in ("feeds", "plans") else [[name, entry]]
            lost += [f'its "{title}"' for title, table in tables if _emptied(table, parts)]
        for array in arrays_in(document.get("attachment")):
            _emptied({"array": array}, parts)
        return version, document, parts, " and ".join(lost)
    return None


def _is_damaged(data: Any, parts: dict[str, bytes]) -> bool:
    return any(name not in parts for name, *_ in arrays_in(data))


def _emptied(table: Any, parts: dict[str, bytes]) -> bool:
    """Leave an encoded table no rows, if any of its arrays is damaged. Says whether one was."""
    if not _is_damaged(table, parts):
        return False
    for name, _, shape, _ in arrays_in(table):
        parts[name], shape[0] = b"", 0
    return True
