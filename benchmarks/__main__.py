"""`python -m benchmarks [--page] [NAME...]`: the named benchmarks, or all that do not set `LONG = True`.

With `--page`, each one's method and figures also replace its section of docs/performance.md.
"""

import inspect
import pkgutil
import re
import sys
from importlib import import_module
from pathlib import Path

import benchmarks
from edge.cli.output import print_table

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"


def write_section(name: str, method: str, rows: list[list[str]]) -> None:
    """The first of `rows` is the header."""
    lines = [f"| {' | '.join(cell.strip() for cell in row)} |" for row in rows]
    lines.insert(1, "|---" * len(rows[0]) + "|")
    section = f"### `{name}`\n\n{method}\n\n" + "\n".join(lines) + "\n\n"
    page, found = re.subn(
        rf"^### `{name}`\n.*?(?=^##|\Z)", lambda _: section, PAGE.read_text(), flags=re.M | re.S
    )
    PAGE.write_text((page if found else f"{page}\n{section}").rstrip() + "\n")


if __name__ == "__main__":
    known = [module.name for module in pkgutil.iter_modules(benchmarks.__path__) if module.name[0] != "_"]
    named = [argument for argument in sys.argv[1:] if argument != "--page"]
    if unknown := set(named) - set(known):
        sys.exit(f"There is no benchmark {min(unknown)}. There are: {', '.join(known)}.")
    for name in named or known:
        module = import_module(f"benchmarks.{name}")
        if named or not getattr(module, "LONG", False):
            columns = zip(benchmarks.Figure._fields, *module.run(), strict=True)
            rows = list(map(list, zip(*(column for column in columns if any(column[1:])), strict=True)))
            if rows:
                print_table(rows[0], rows[1:], title=name)
                if "--page" in sys.argv:
                    write_section(name, inspect.getdoc(module), rows)
