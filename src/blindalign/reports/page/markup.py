"""Small pieces of HTML. Each escapes the text that it is given, so users' text stays text."""

from collections.abc import Iterable, Sequence
from html import escape


def section(name: str, title: str, *html: str) -> str:
    """Nothing, if there is nothing to show."""
    content = "".join(html)
    return content and f'<section id="{name}"><h2>{escape(title)}</h2>{content}</section>'


def paragraph(text: str | None, style: str = "") -> str:
    return f'<p class="{style}">{escape(text)}</p>' if text else ""


def bullets(texts: Iterable[str]) -> str:
    items = "".join(f"<li>{escape(text)}</li>" for text in texts)
    return items and f"<ul>{items}</ul>"


def pairs(rows: Iterable[tuple[str, str | None]]) -> str:
    """A table of names and values. A row without a value is left out."""
    lines = "".join(
        f'<tr><th scope="row">{escape(name)}</th><td>{escape(value)}</td></tr>' for name, value in rows if value
    )
    return lines and f'<table class="pairs">{lines}</table>'


def grid(headings: Sequence[str], rows: Iterable[Sequence[str]], caption: str = "") -> str:
    """A table whose first column is a name and whose others are figures."""
    body = "".join(f"<tr>{''.join(f'<td>{escape(cell)}</td>' for cell in row)}</tr>" for row in rows)
    head = "".join(f'<th scope="col">{escape(heading)}</th>' for heading in headings)
    title = caption and f"<caption>{escape(caption)}</caption>"
    return body and f'<table class="grid">{title}<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
