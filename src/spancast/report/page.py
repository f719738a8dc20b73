"""One HTML file that opens offline. All text is escaped, so pass users' names as they are.

    table = Table(["Lead", "Rate"], [["1 h", percent(0.024)]])
    sections = [Section("By lead", ["A sentence.", table, chart])]
    Page("Reserve", ["The reserve fell short in 2.4% of hours."], sections).write("report.html")

A chart comes from `spancast.charts.figure`.
"""

import html
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from spancast.charts.figure import Figure
from spancast.errors import Interface
from spancast.notes import spelled_all, without_paths
from spancast.report.packing import packed
from spancast.storage.atomic import replacing
from spancast.weather import open_meteo

if TYPE_CHECKING:
    from jinja2 import Template

SCRIPT = "plotly.min.js"
MOST_WITHOUT_SEARCH = 20
"""A list of more sites than this gets a search box."""
_PROSE_LETTERS = 25
"""A column with a longer text holds sentences, and is not squeezed on a phone."""


@dataclass(frozen=True)
class _Text:
    """Text that a page sets in a special way, and a terminal shows plain."""

    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Link(_Text):
    """A link, as a paragraph or in a cell."""

    href: str
    """Relative to the page, and already quoted."""


@dataclass(frozen=True)
class Term(_Text):
    """The name of a table's row, with its meaning, which is set under the row."""

    meaning: str


class Day(_Text):
    """A date in a table, such as 2024-03-31. A click zooms the page's time charts to it."""


Cell = str | Link | Term | Day


@dataclass(frozen=True)
class Table:
    """A table of cells that are already formatted."""

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    text_columns: int = 1
    """So many columns at the left hold text; the others hold numbers, and are set flush right."""
    marked: frozenset[int] = frozenset()
    """The numbers of the rows that need attention, from 0."""
    searchable: bool = False
    """With a search box, and only the first rows shown, so that thousands stay quick."""

    @classmethod
    def of(cls, columns: Mapping[str, Iterable[Cell]], text_columns: int = 1, **more: Any) -> Self:
        """A table from its columns, each under its heading."""
        return cls(list(columns), list(zip(*columns.values(), strict=True)), text_columns, **more)


@dataclass(frozen=True)
class Choice:
    """One chart, for which the reader chooses among several figures, by their names."""

    label: str
    figures: dict[str, Figure]
    chosen: str


@dataclass(frozen=True)
class Details:
    """Lines of text that stay folded until the reader asks."""

    summary: str
    text: str


Block = str | Table | Figure | Choice | Details | Link | None
"""What a section holds. None stands for a part with nothing to show, and is left out."""


@dataclass
class Section:
    """A heading with what stands under it. A page leaves out a section that has nothing."""

    title: str
    blocks: Sequence[Block]
    """Paragraphs, tables and charts. Charts that follow each other share a row where they fit."""

    def __post_init__(self) -> None:
        self.blocks = [block for block in self.blocks if block]


@dataclass(repr=False)
class Page:
    """One HTML page. `write` saves it, and a notebook shows it."""

    title: str
    verdict: Sequence[str]
    """Plain sentences, of which the first is the headline."""
    sections: Sequence[Section]
    subtitle: str = ""
    key_figures: dict[str, str] = field(default_factory=dict)
    """Labels with their values, set large under the verdict."""
    notes: Sequence[str] = ()
    """Shown above the verdict. A `Note` names options as `interface` takes them."""
    links: Sequence[Link] = ()
    """To the pages and files that belong with this one."""
    credits: Sequence[Link] = ()
    outdated: tuple[int, str] | None = None
    """A moment, and a warning that shows once the reader's clock has passed it."""
    overdue: tuple[int, str] | None = None
    """Likewise for an earlier moment. Its warning gives way to that of `outdated`."""
    interface: Interface = Interface.PYTHON

    def __post_init__(self) -> None:
        self.sections = [section for section in self.sections if section.blocks]

    def html(self, script: str | None = None) -> str:
        """The page as text. The charts' library is built in, unless `script` gives its address."""
        blocks = [block for section in self.sections for block in section.blocks]
        # Choices among the same figures share them.
        charts: dict[int, list[Figure]] = {}
        for block in blocks:
            if isinstance(block, Choice):
                charts[id(block.figures)] = list(block.figures.values())
            elif isinstance(block, dict):
                charts[id(block)] = [block]
        places = {key: place for place, key in enumerate(charts)}
        return _template("page.html").render(
            page=self,
            verdict=worded(self.verdict, self.interface),
            notes=[without_paths(one) for one in worded(self.notes, self.interface)],
            caption=lambda chart: html.unescape(chart["layout"]["title"]["text"]),
            place=lambda chart: places[id(chart)],
            charts=charts and packed(list(charts.values())),
            script=script,
            plotly=charts and not script and _script_path().read_text("utf-8"),
            searchable=any(isinstance(block, Table) and block.searchable for block in blocks),
        )

    def write(self, path: str | Path, script: str | None = None) -> None:
        """Save the page as one file that opens offline.

        With `script`, the address of plotly.js, the page loads that library and does not hold it.
        """
        content = self.html(script).encode()
        with replacing(path) as file:
            file.write(content)

    def __repr__(self) -> str:
        return "\n".join(filter(None, [self.title, self.subtitle, *self.notes, *self.verdict]))

    def _repr_html_(self) -> str:
        frame = 'sandbox="allow-scripts" style="width:100%;height:48rem;border:0"'
        return f'<div><iframe {frame} srcdoc="{html.escape(self.html())}"></iframe></div>'


def worded(lines: Sequence[str], interface: Interface) -> list[str]:
    """Sentences and notes as this interface's user reads them.

    One may begin with a name. A file's keeps its case, and a phrase such as "the other table" gets
    a capital.
    """
    spelled = spelled_all(lines, interface)
    return [f"T{line[1:]}" if line.startswith("the ") else line for line in spelled]


def weather_credits(credit: str | None) -> list[Link]:
    """A page's `credits`, from a model's or a forecast's `weather_credit`."""
    source = Link("Weather data by Open-Meteo.com", open_meteo.HOME)
    return [source, Link("(CC BY 4.0)", open_meteo.LICENCE)] if credit else []


def _inline(cell: Cell) -> str:
    """A paragraph or a cell as HTML, with its text escaped."""
    if isinstance(cell, Link):
        return f'<a href="{html.escape(cell.href)}">{html.escape(cell.text)}</a>'
    text = html.escape(str(cell))
    return f'<button class="day">{text}</button>' if isinstance(cell, Day) else text


def _rows(table: Table) -> str:
    """A table's rows as HTML. In the template they would take most of a page's time."""
    number = range(table.text_columns, len(table.header))
    longest = (
        max((len(str(row[at])) for row in table.rows), default=0)
        for at in range(table.text_columns)
    )
    texts = (
        '<td class="prose">{}</td>' if size > _PROSE_LETTERS else "<td>{}</td>" for size in longest
    )
    cells = "".join(texts) + '<td class="number">{}</td>' * len(number)
    hidden, lines = " hidden" if table.searchable else "", []
    for at, row in enumerate(table.rows):
        marked = ' class="marked"' if at in table.marked else ""
        filled = [*map(_inline, row), *[""] * (len(table.header) - len(row))]
        lines.append(f"<tr{marked}{hidden}>{cells.format(*filled)}</tr>")
        if isinstance(row[0], Term):
            meaning = html.escape(row[0].meaning)
            lines.append(f'<tr class="meaning"><td colspan="{len(row)}">{meaning}</td></tr>')
    return "\n".join(lines)


def notebook_html(title: str, sentences: Sequence[str], table: Table | None) -> str:
    """A few lines and a table, with no script or style of their own, for `_repr_html_`."""
    return _template("notebook.html").render(title=title, sentences=sentences, table=table)


@cache
def _template(name: str) -> "Template":
    """A Jinja template of this package, which escapes all that it is given."""
    from jinja2 import Environment, PackageLoader

    loader = PackageLoader(__package__, ".")
    environment = Environment(loader=loader, autoescape=True, auto_reload=False)
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters |= {"rows": _rows, "inline": _inline}
    return environment.get_template(name)


@cache
def _script_path() -> Path:
    """The path of plotly.js. Importing plotly to find it would cost more than the whole page."""
    spec = find_spec("plotly")
    assert spec and spec.origin
    return Path(spec.origin).parent / "package_data" / SCRIPT


def script_bytes() -> bytes:
    """The bytes of plotly.js, the library that draws the charts."""
    return _script_path().read_bytes()


def write_script(folder: Path) -> None:
    """Put plotly.js in a folder, for its pages to share, unless a file of its size is there."""
    path = folder / SCRIPT
    if not path.exists() or path.stat().st_size != _script_path().stat().st_size:
        with replacing(path) as file:
            file.write(script_bytes())
