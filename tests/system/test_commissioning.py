"""The technician's path, against the emulator on a pseudo-terminal and a real broker."""

import json
import re
import shlex
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from edge.config import load_config
from edge.sources.simulator import Frame, Simulator
from tests.support.broker import wait_until
from tests.support.daemon import RunningDaemon, write_site

PUBLISHED_HZ = [9.41, 11.79, 16.38]  # the frame's lowest, by Johnson, Lam, Katafygiotis and Beck


@contextmanager
def emulator(folder, *options):
    command = [sys.executable, "-m", "edge", "emulate", "--link", folder / "sensor", "--seed", "1", *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            wait_until((folder / "sensor").exists, 200)
            yield
        finally:
            process.terminate()


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_the_documented_path_leads_from_nothing_to_published_modes(tmp_path, modewatch, broker, subscriber):
    page = (Path(__file__).parents[2] / "docs" / "commissioning.md").read_text()
    steps = [
        shlex.split(line, comments=True) for line in re.search(r"```sh\n(.*?)```", page, re.S)[1].splitlines()
    ]
    assert len(steps) <= 6
    here = {"/dev/ttyUSB0": "sensor", "mqtts://broker.example:8883": broker.url}
    shorter = {
        "init": ["--window", "6s"],
        "check": ["--seconds", "2"],
        "survey": ["--seconds", "20"],
        "service": ["--root", "image"],
    }
    with emulator(tmp_path):
        for step in steps[:-1]:
            name, *arguments = (here.get(word, word) for word in step[step.index("modewatch") + 1 :])
            result = modewatch(
                name, *arguments, *shorter.get(name, []), cwd=tmp_path, stdin=subprocess.DEVNULL
            )
            assert result.returncode == 0, result.stdout + result.stderr
        config_path = tmp_path / "modewatch.toml"
        assert "modes_hz" in (tmp_path / "image/etc/modewatch/modewatch.toml").read_text()
        config_path.write_text(
            config_path.read_text() + "[web]\nport = 0\n"
        )  # other tests run beside this one
        with RunningDaemon(config_path):
            wait_until(lambda: len([r for r in subscriber.records("mode") if r["observed"]]) > 6, 60)
            assert modewatch(*steps[-1][1:], cwd=tmp_path).returncode == 0
            # The daemon holds the port, so these get their samples from it and it loses none.
            assert modewatch("check", "--seconds", 2, cwd=tmp_path).returncode == 0
            assert modewatch("alarm", "test", cwd=tmp_path).returncode == 0
            wait_until(lambda: subscriber.records("alarm"), 30)
            assert (
                json.loads(modewatch("status", "--json", cwd=tmp_path).stdout)["health"]["samples_lost"] == 0
            )
    assert all(alarm["test"] for alarm in subscriber.records("alarm"))
    found_hz = {r["mode"]: r["frequency_hz"] for r in subscriber.records("mode") if r["observed"]}
    np.testing.assert_allclose([found_hz[mode] for mode in ("m1", "m2", "m3")], PUBLISHED_HZ, rtol=0.04)


def test_check_names_a_dead_a_clipped_and_an_upside_down_channel(tmp_path, modewatch):
    faults = ["--fault", "2:dead", "--fault", "7:clipped", "--fault", "11:upside-down", "--vertical", "0"]
    with emulator(tmp_path, *faults):
        result = modewatch("check", "--config", write_site(tmp_path), "--seconds", 2, "--json")
    assert result.returncode == 1
    failed = {check["channel"]: check["fault"] for check in lines(result) if not check["passed"]}
    assert failed == {"deck.2": "dead", "deck.7": "clipped", "deck.11": "upside-down"}


def test_tap_names_the_channels_that_are_knocked(tmp_path, modewatch):
    with emulator(tmp_path, "--knock", "2,13"):
        result = modewatch("tap", "--config", write_site(tmp_path), "--count", 2, "--json")
    assert {knock["channel"] for knock in lines(result)} == {"deck.2", "deck.13"}


@pytest.mark.parametrize("command", [["check"], ["survey"], ["init", "sensor", "--force"]])
def test_an_absent_port_gets_one_message_and_changes_nothing(tmp_path, modewatch, command):
    text = write_site(tmp_path).read_text()
    result = modewatch(*command, cwd=tmp_path)
    assert result.returncode == 1
    assert "sensor" in result.stderr
    assert "Traceback" not in result.stderr
    assert (tmp_path / "modewatch.toml").read_text() == text


def test_init_keeps_a_config_that_is_there(tmp_path, modewatch):
    write_site(tmp_path)
    result = modewatch("init", "sensor", cwd=tmp_path)
    assert (result.returncode, "--force" in result.stderr) == (2, True)


def test_a_survey_replaces_saved_modes_only_when_told_to(tmp_path, modewatch):
    np.save(tmp_path / "damaged.npy", Simulator(Frame(pattern=2), 200).read(24_000))
    path = write_site(tmp_path)
    path.write_text(f"# the north span\n{path.read_text()}")
    survey = ["survey", tmp_path / "damaged.npy", "--rate", 200, "--config", path]
    assert modewatch(*survey).returncode == 0
    assert load_config(path).tracking.modes_hz == (9.4, 11.8)
    assert modewatch(*survey, "--track", "m1,m3").returncode == 0
    np.testing.assert_allclose(load_config(path).tracking.modes_hz, [5.82, 11.01], rtol=0.01)
    assert path.read_text().startswith("# the north span\n")
