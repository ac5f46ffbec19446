"""What all records share."""

import msgspec


class Record(msgspec.Struct, frozen=True, kw_only=True, tag_field="kind", tag=str.lower):
    """Flat JSON with units in the names. `kind` is the class's name in lower case."""

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    def to_json(self) -> bytes:
        """One line, with `null` in place of NaN."""
        return _ENCODER.encode(self)


_ENCODER = msgspec.json.Encoder(enc_hook=lambda number: number.item())  # NumPy's scalars


def rounded(value: float, figures: int) -> float:
    """To so many significant figures. The rest would cost bytes on a mobile link, and mean nothing."""
    return float(f"{value:.{figures}g}")
