"""How a model file that cannot be used is refused."""

import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError

from spancast.errors import InputError

MAX_BYTES, MAX_JSON_BYTES = 2**30, 2**25
"""Of a model's arrays and of its JSON, so that a crafted file cannot exhaust the memory."""
_SIGNS_OF_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),  # from format 1's zip
    *(SyntaxError, TokenError),  # from an array's header in it
    *(TypeError, ValueError, LookupError, OverflowError, AttributeError),
)


class ModelFileError(InputError):
    """The file is damaged, foreign, too new or too large."""


class DamagedFile(ModelFileError):
    """The file is a model whose bytes have changed or are missing."""


def foreign(path: str | Path) -> ModelFileError:
    """The refusal of a file that is no model."""
    return ModelFileError(f"{path}: this is not a spancast model. Make one with spancast fit.")


def too_new(path: str | Path, sign: str) -> ModelFileError:
    """The refusal of a later release's file. `sign` says how that shows."""
    return ModelFileError(f"{path}: a newer spancast saved this, {sign}. Upgrade spancast.")


def check_size(path: str | Path, arrays: int, text: int) -> None:
    """Refuse to read a file that claims too many bytes of arrays, or of JSON `text`."""
    if text > MAX_JSON_BYTES or arrays > MAX_BYTES:
        raise ModelFileError(
            f"{path}: this unpacks past the limit for a model, which is {MAX_BYTES >> 20} MB of "
            f"arrays and {MAX_JSON_BYTES >> 20} MB of JSON. Restore a backup, or fit again."
        )


def check_room(path: str | Path, arrays: int) -> None:
    """Refuse to write a model that could not be read again."""
    if arrays > MAX_BYTES:
        raise InputError(
            f"{path}: the model would pass the limit of {MAX_BYTES >> 20} MB, so it was not "
            "saved. Give it fewer weather columns or runs."
        )


@dataclass(slots=True)
class refusing_damage:
    """A block in which the errors that bad data causes become a refusal of the file."""

    path: str | Path

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, fault: BaseException | None, __: object) -> None:
        if isinstance(fault, _SIGNS_OF_DAMAGE) and not isinstance(fault, ModelFileError):
            raise DamagedFile(
                f"{self.path}: this model file is damaged. Restore a backup, or fit again."
            ) from fault
