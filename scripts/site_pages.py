"""A MkDocs hook that puts the README, the changelog and the licence on the site."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
PLACES = {"README.md": "index.md", "CHANGELOG.md": "changelog.md", "LICENSE": "licence.txt"}


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add each one, with its links made relative to docs/."""
    for source, place in PLACES.items():
        text = (ROOT / source).read_text("utf-8").replace("](docs/", "](")
        for other, its_place in PLACES.items():
            text = text.replace(f"]({other})", f"]({its_place})")
        files.append(File.generated(config, place, content=text))
    return files
