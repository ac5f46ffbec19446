"""Reads a config file."""

import tomllib
from pathlib import Path
from typing import Any

import msgspec

from edge.config.site import Config
from edge.errors import InputError
from edge.units import Duration


def load_config(path: Path) -> Config:
    """The site that the file describes, with its paths taken relative to the file."""
    folder = path.absolute().parent

    def convert(kind: type, value: Any) -> Any:
        return Duration.parse(str(value)) if kind is Duration else folder / value

    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        config = msgspec.convert({"state_dir": "state"} | table, Config, dec_hook=convert)
        return msgspec.structs.replace(config, device=tuple(d.relative_to(folder) for d in config.device))
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise InputError(f"{path}: {error}") from None
