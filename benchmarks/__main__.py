"""`python -m benchmarks [NAME...]`: the named benchmarks, or all that do not set `LONG = True`."""

import pkgutil
import sys
from importlib import import_module

import benchmarks
from edge.cli.output import print_table

names = [module.name for module in pkgutil.iter_modules(benchmarks.__path__) if module.name[0] != "_"]
if __name__ == "__main__":
    for name in sys.argv[1:] or names:
        module = import_module(f"benchmarks.{name}")
        if sys.argv[1:] or not getattr(module, "LONG", False):
            print_table(["what", "measured", "peer", "goal"], module.run(), title=name)
