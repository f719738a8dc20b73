"""Print the lowest version of each dependency that pyproject.toml allows, for `pip install -r`."""

import tomllib
from pathlib import Path

EXTRAS = ["parquet", "serve", "sklearn", "sql"]

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = (one for name in EXTRAS for one in project["optional-dependencies"][name])
for requirement in [*project["dependencies"], *extras]:
    print(requirement.replace(">=", "=="))
