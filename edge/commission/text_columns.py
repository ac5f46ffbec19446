"""Works out what the columns of a text board hold, from a few seconds of its lines."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_USUAL_RATES_HZ = (10, 20, 25, 40, 50, 62.5, 100, 104, 125, 128, 200, 208, 250, 256, 400, 416, 500, 512, 800,
                   833, 1000, 1600, 2000, 3200, 4000)  # fmt: skip
_CLOCK_ERROR = 0.025
_ROOM_C = (12.0, 60.0)  # above what gravity can read as, in m/s²
# What three axes at rest read, in each unit that boards print.
_ONE_G: dict[float, dict[str, str]] = {9.80665: {}, 1: {"unit": "g"}, 1000: {"unit": "mg"}}
_ONE_G |= {2**bits: {"sensitivity": f"{2**bits} counts/g"} for bits in (8, 11, 12, 13, 14)}


def describe_lines(lines: NDArray[np.float64], lines_a_second: float) -> tuple[str, int, dict[str, Any]]:
    """Words, the number of channels and the config's keys, for numbers of shape (lines, columns)."""
    usual_hz = min(_USUAL_RATES_HZ, key=lambda rate: abs(rate / lines_a_second - 1))
    near = abs(usual_hz / lines_a_second - 1) < _CLOCK_ERROR
    settings: dict[str, Any] = {"rate_hz": float(usual_hz if near else f"{lines_a_second:.3g}")}
    lines = np.nan_to_num(lines, posinf=0, neginf=0).clip(-1e18, 1e18)
    roles = ["value"] * lines.shape[1]
    for at, steps in enumerate(np.diff(lines, axis=0).T):
        # Nothing that vibrates only ever rises.
        if roles.count("value") > 1 and np.mean(steps >= 0) > 0.95 and np.mean(steps > 0) > 0.2:
            role = "counter" if np.mean(steps == 1) > 0.9 else "time"
            roles[at] = "skip" if role in roles else role
    values = [at for at, role in enumerate(roles) if role == "value"]
    levels = np.median(lines[:, values], axis=0)
    warm = _ROOM_C[0] < levels[-1] < _ROOM_C[1] and (abs(levels[:-1]) < _ROOM_C[0]).all()
    if warm and len(values) > 1:
        roles[values.pop()] = "temperature"
    words = "lines of numbers"
    if others := [role for role in roles if role in ("counter", "time", "temperature")]:
        words += f" with {' and '.join(others)}"
    while roles and roles[-1] == "value":
        roles.pop()
    if roles:
        settings["columns"] = roles
    gravity = float(np.linalg.norm(levels[:3])) if len(values) % 3 == 0 else 0.0
    unit = next((keys for one_g, keys in _ONE_G.items() if abs(gravity / one_g - 1) < 0.1), None)
    if unit is None:
        return f"{words}, taken as m/s²", len(values), settings
    return (
        f"{words}, in {next(iter(unit.values()), 'm/s²')} to judge by gravity",
        len(values),
        settings | unit,
    )
