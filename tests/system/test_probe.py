import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from click.testing import CliRunner

from edge.cli import main
from edge.commission.probe import other_devices, probe
from edge.commission.text_columns import describe_lines
from edge.sources.device import DeviceSource
from firmware_bridge.emulator import DataqBoard, Emulator, EpsonBoard, FramedBoard, TextBoard
from tests.support.devices import G, brisk, plugged


class GpsBoard(TextBoard):
    def encode(self, samples, index, temperature_c):
        return b"$GPGGA,123519,4807.038,N\r\n"


class BannerBoard(FramedBoard):
    """Prints words for a second, and only then starts its frames."""

    def encode(self, samples, index, temperature_c):
        return b"calibrating\r\n" if index < 200 else super().encode(samples, index, temperature_c)


class DeadBoard(TextBoard):
    sampling = False


# The board, the only speed at which it makes sense, and the keys that its config needs.
CASES = {
    "framed on USB": (FramedBoard, None, {"driver": "modewatch"}),
    "framed after a banner": (BannerBoard, None, {"driver": "modewatch"}),
    "framed on a UART": (FramedBoard, 460_800, {"driver": "modewatch", "baud": 460_800}),
    "text": (
        partial(TextBoard, counter=True), 57_600,
        {"driver": "text", "baud": 57_600, "unit": "g", "columns": ["counter"],
         "rate_hz": pytest.approx(200, rel=0.2)},
    ),
    "epson": (EpsonBoard, 230_400, {"driver": "epson", "baud": 230_400}),
    "dataq": (DataqBoard, None, {"driver": "dataq"}),
    "another dataq": (partial(DataqBoard, model="1100"), None, "DI-1100"),
    "gps": (GpsBoard, 115_200, "GPGGA"),
    "dead": (DeadBoard, None, "nothing is sent"),
}  # fmt: skip


def at_rest_in_g(count):
    return np.random.default_rng().normal([0, 0, 1], 0.001, (count, 3))


def find_and_read(link, board, baud):
    with Emulator(at_rest_in_g, 200, link, board=board, baud=baud):
        (sensor,) = probe([str(link)])
        if not sensor.driver:
            return sensor, None
        with DeviceSource([sensor.device("deck")]) as source:
            return sensor, source.read(60)[-1]


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("probe")
    with brisk(), ThreadPoolExecutor(len(CASES)) as pool:
        return {name: pool.submit(find_and_read, folder / name, *case[:2]) for name, case in CASES.items()}


@pytest.mark.parametrize("name", CASES)
def test_each_kind_of_sensor_is_found_with_a_config_that_reads_it_or_is_explained(findings, name):
    (sensor, block), expected = findings[name].result(), CASES[name][2]
    if isinstance(expected, str):
        assert sensor.driver is None and expected in sensor.description
    else:
        assert sensor.settings == expected | {"port": sensor.port}
        assert block.samples[:, 2].mean() == pytest.approx(G if name == "text" else 1, rel=0.01)


def test_a_port_in_use_is_left_alone(modewatch, tmp_path):
    with brisk(), plugged("epson", tmp_path) as rig, DeviceSource([rig.config()]) as source:
        assert source.read(60)
        done = modewatch("probe", tmp_path / "sensor", "--json")
        source.read(0)
        assert source.read(60) and source.status()[0].samples_lost == 0
    assert done.returncode == 1 and "in use by another program" in done.stderr
    assert json.loads(done.stdout)["busy"]


def test_the_command_prints_what_it_found_and_the_next_step(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with plugged("modewatch", tmp_path):
        done = CliRunner().invoke(main, ["probe", "sensor", "absent"])
    assert done.exit_code == 0
    assert "sensor modewatch 921600 200 3" in " ".join(done.stdout.split())
    assert "absent does not exist" in done.stdout and "modewatch init sensor" in done.stdout


def test_devices_that_are_not_serial_are_listed(tmp_path):
    with (
        plugged("iio", tmp_path),
        plugged("uldaq", tmp_path),
        plugged("daqhats", tmp_path, models=(118, 172)),
    ):
        found = [sensor.device("deck") for sensor in other_devices(tmp_path)]
    assert [(d.driver, d.port) for d in found] == [("iio", "adxl355"), ("daqhats", ""), ("uldaq", "01D97CFA")]


def test_time_and_temperature_columns_are_told_from_channels():
    random = np.random.default_rng(0)
    lines = np.column_stack([np.arange(300) * 6, random.normal([0, G, 0, 23], 0.01, (300, 4))])
    _, channels, settings = describe_lines(lines, 166.6)
    assert channels == 3
    assert settings == {"rate_hz": 167, "columns": ["time", "value", "value", "value", "temperature"]}
