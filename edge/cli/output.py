"""How commands print: records for programs, tables for people, and remarks on standard error."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from edge.records import Record

if TYPE_CHECKING:
    from rich.table import Table


def print_records(records: Iterable[Record]) -> None:
    """One JSON object a line."""
    click.echo(b"".join(record.to_json() + b"\n" for record in records), nl=False)


def table(headers: Sequence[str], rows: Iterable[Sequence[str]], title: str | None = None) -> "Table":
    """Aligned columns. Cells are plain text, never markup."""
    from rich import box
    from rich.table import Table
    from rich.text import Text

    result = Table(title=Text(title) if title else None, title_justify="left", box=box.SIMPLE_HEAD)
    for header in headers:
        result.add_column(Text(header), overflow="fold")
    for row in rows:
        result.add_row(*map(Text, row))
    return result


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]], title: str | None = None) -> None:
    """Print `table`, unwrapped when it goes to a file or a pipe."""
    from rich.console import Console

    Console(width=None if sys.stdout.isatty() else 200).print(table(headers, rows, title))


def number(value: float | None, spec: str = ".4f") -> str:
    """A table's cell, with a dash for a missing value."""
    return "-" if value is None or value != value else format(value, spec)


def warn(message: str) -> None:
    """A remark that must not mix with the records."""
    click.echo(f"Warning: {message}", err=True)


@contextmanager
def progress(label: str) -> Iterator[Callable[[float], None]]:
    """A bar on a terminal's standard error. Yields a function that takes the share done, from 0 to 1."""
    if not sys.stderr.isatty():
        yield lambda share: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=1)
        yield lambda share: bar.update(task, completed=share)
