"""One document as a self-contained HTML page and as Markdown. Users' text stays text in both."""

import re
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from .plot import Plot

_STYLE = """
body { margin: 0 auto; padding: 16px 24px 48px; max-width: 940px; background: #f5f7fa; color: #1f2933;
       font: 15px/1.5 system-ui, sans-serif; overflow-wrap: break-word }
h2 { margin: 32px 0 8px; font-size: 19px } a { color: #0067a3 }
figure { display: flex; flex-wrap: wrap; align-items: start; gap: 8px; margin: 8px 0 }
img { flex: auto; max-width: 100% }
table { border-collapse: collapse; background: #fff; width: 100%; font-variant-numeric: tabular-nums }
td { white-space: nowrap } th, td { padding: 5px 10px; text-align: right; border-bottom: 1px solid #e6e9ed }
th:first-child, td:first-child { text-align: left }
"""


@dataclass(frozen=True)
class Section:
    """The first row of `table` is its header. Each link and picture comes after its description."""

    title: str
    text: Sequence[str] = ()
    points: Sequence[str] = ()
    links: Sequence[tuple[str, str]] = ()
    pictures: Sequence[tuple[str, Plot]] = ()
    table: Sequence[Sequence[str]] = ()


def html(sections: Sequence[Section]) -> str:
    """The first section's title is the page's."""
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width,initial-scale=1">',
        f"<title>{escape(sections[0].title)}</title><style>{_STYLE}</style>",
    ]
    for number, section in enumerate(sections):
        parts += _tags("h2" if number else "h1", [section.title]) + _tags("p", section.text)
        if section.points:
            parts += ["<ul>", *_tags("li", section.points), "</ul>"]
        links = (f'<a href="{escape(url)}" target="_blank">{escape(name)}</a>' for name, url in section.links)
        parts.append(" · ".join(links))
        pictures = (f'<img alt="{escape(alt)}" src="{_inline(plot)}">' for alt, plot in section.pictures)
        parts += ["<figure>", *pictures, "</figure>"]
        if section.table:
            rows = ("".join(_tags("td" if at else "th", row)) for at, row in enumerate(section.table))
            parts += ["<table>", *(f"<tr>{row}</tr>" for row in rows), "</table>"]
    return "\n".join(parts)


def markdown(sections: Sequence[Section]) -> str:
    parts = []
    for number, section in enumerate(sections):
        parts += [f"{'##' if number else '#'} {literal(section.title)}", *map(literal, section.text)]
        parts.append("\n".join(f"- {literal(point)}" for point in section.points))
        parts.append(" · ".join(f"[{literal(name)}](<{url}>)" for name, url in section.links))
        parts.append(" ".join(f"![{literal(alt)}]({_inline(plot)})" for alt, plot in section.pictures))
        if section.table:
            header, *rows = (f"| {' | '.join(map(literal, row))} |" for row in section.table)
            parts.append("\n".join([header, "|:--|" + "--:|" * (len(section.table[0]) - 1), *rows]))
    return "\n\n".join(filter(None, parts))


def literal(text: str) -> str:
    """Markdown that shows as this text. By entities, since MLflow's dialect has few backslash escapes."""
    return re.sub(r"[\\`*_~\[\]<>&#|$]", lambda sign: f"&#{ord(sign[0])};", " ".join(text.split()))


def _tags(tag: str, texts: Sequence[str]) -> list[str]:
    return [f"<{tag}>{escape(text)}</{tag}>" for text in texts]


def _inline(plot: Plot) -> str:
    return f"data:image/svg+xml;base64,{b64encode(plot.svg().encode()).decode()}"
