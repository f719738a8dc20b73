"""Files past each limit are refused by a process that may not take more than 2 GB."""

import gzip
import io
import subprocess
import sys
import zipfile

import openpyxl
import pandas as pd
import pytest
from reading_files import plain, series

from spancast.readings.sources import limits

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
from spancast.errors import InputError
from spancast.readings.reader import read
for path in sys.argv[1:]:
    try:
        read(path)
        print("read")
    except InputError as fault:
        print(fault)
"""


def far_cell():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["BXA1000000"] = "time", 1
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def zip_that_claims_too_much():
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("a.csv", "time,x")
        archive.getinfo("a.csv").file_size = limits.MAX_BYTES + 1
    return stream.getvalue()


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on address space")
@pytest.mark.slow
def test_files_past_each_limit(tmp_path):
    head = plain(series())
    wide = b"time" + b",x" * 1000 + b"\n" + (b"2024-01-01" + b",1" * 1000 + b"\n") * 3
    seconds = [series(start, 99, "s") for start in ("2020", "2020-10", "2021-06")]
    cases = {
        "holds more than the limit of 500 MB": b"",
        "unpacks to more than the limit of 500 MB": gzip.compress(b"0" * 10**7) * 300,
        "unpacks to more than": zip_that_claims_too_much(),
        "columns, and the limit is 2,000": wide.replace(b",1", b",1,1,1"),
        "rows, and the limit is 12,000,000": head + b"\n" * limits.MAX_ROWS + head,
        "cells, and the limit is 100,000,000": wide + b"\n" * 200_000 + wide,
        "cells, and the limit is 10,000,000": far_cell(),
        "a line of over 1 MB": b"x" * 2_000_000,
        "limit of 50 years": plain(pd.concat([series("1950"), series("2024")])),
        "limit of 30,000,000 steps": plain(pd.concat(seconds), stamp="%F %T"),
    }
    paths = [tmp_path / str(number) for number in range(len(cases))]
    for path, data in zip(paths, cases.values(), strict=True):
        path.write_bytes(data)
    with paths[0].open("wb") as sparse:
        sparse.truncate(3 << 30)
    environment = {"OPENBLAS_NUM_THREADS": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"}
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, *paths], capture_output=True, text=True, env=environment
    )
    assert done.returncode == 0, done.stderr
    for message, line in zip(cases, done.stdout.splitlines(), strict=True):
        assert message in line
