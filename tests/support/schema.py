"""The JSON Schema that the docs publish: `VALIDATOR.validate(record)` for a record received over MQTT."""

import json
from pathlib import Path

from jsonschema import Draft202012Validator

VALIDATOR = Draft202012Validator(
    json.loads((Path(__file__).parents[2] / "docs/records.schema.json").read_bytes())
)
