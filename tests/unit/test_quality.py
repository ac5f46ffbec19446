import numpy as np
import pytest

from edge.memory import Memory
from edge.records import Alarm, Mode, Survey
from edge.stages.quality import judge_channels
from tests.reference.structures import ambient
from tests.support.tracking import block, field, only, track

HZ = [4.0, 7.5, 14.0]
SHAPES = np.random.default_rng(5).normal(size=(16, 3))
RNG = np.random.default_rng(1)
SAMPLES = ambient(RNG, HZ, [0.01] * 3, SHAPES, 100, 600) + 9.81 * (np.arange(16) % 3 == 0)

FAULTS = [
    ("dead", lambda x: 0 * x),
    ("dead", lambda x: 0.01 * np.random.default_rng(0).normal(size=len(x))),
    ("stuck", lambda x: 0 * x + 1.7),
    ("clipped", lambda x: x.clip(-x.std(), x.std())),
    ("noisy", lambda x: x + 5 * x.std() * np.random.default_rng(0).normal(size=len(x))),
    ("loose", lambda x: x + 20 * x.std() * (np.random.default_rng(0).random(len(x)) < 0.01)),
    ("missing", lambda x: x * np.nan),
]


@pytest.mark.parametrize("start", [0, 14_000])
@pytest.mark.parametrize(("cause", "spoil"), FAULTS)
def test_a_faulty_channel_raises_one_sensor_alarm_and_shifts_no_frequency(cause, spoil, start):
    samples = SAMPLES.copy()
    samples[start:42_000, 4] = spoil(samples[start:42_000, 4])
    records, sound = track(block(samples, 100), HZ), track(block(SAMPLES, 100), HZ)
    alarms = [(alarm.category, alarm.channel, alarm.cause, alarm.state) for alarm in only(Alarm, records)]
    assert alarms == [("sensor", "4", cause, "raised"), ("sensor", "4", cause, "cleared")]
    assert np.abs((field(records) - field(sound)) / field(sound, "sigma_hz")).mean() < 0.2


def test_an_alarm_is_not_raised_again_after_a_restart():
    samples, memory = SAMPLES[:12_000] * (np.arange(16) != 2), Memory()
    assert len(only(Alarm, track(block(samples, 100), HZ, memory=memory))) == 1
    assert not only(Alarm, track(block(samples, 100), HZ, memory=Memory(memory.changes())))


def test_one_live_channel_of_sixteen_gives_frequencies_and_no_shape():
    live = np.abs(SHAPES).min(axis=1).argmax()
    records = track(block(SAMPLES * (np.arange(16) == live), 100), HZ)
    np.testing.assert_allclose(field(records), [HZ] * 10, rtol=0.012)
    assert np.isnan(field(records, "mac")).all()
    assert [mode.shape for mode in only(Survey, records)] == [[], [], []]


def test_with_every_channel_dead_the_sensor_is_blamed():
    records = track(block(np.vstack([SAMPLES[:24_000], np.zeros((12_000, 16))]), 100), HZ, instant=True)
    assert {mode.reason for mode in only(Mode, records)[-6:]} == {"sensor"}
    assert {alarm.category for alarm in only(Alarm, records)} == {"sensor"}


@pytest.mark.parametrize(
    "samples",
    [
        SAMPLES[:6000].round(),  # a coarse converter
        SAMPLES[:6000] * np.geomspace(0.01, 100, 16),  # other units
        SAMPLES[:6000] + 50 * np.eye(6000, 16, -3000),  # one knock
        np.sin(np.arange(6000)[:, None] * 2 * np.pi / [10, 20, 1000]).round(4),  # tones that repeat exactly
        np.random.default_rng(0).normal(size=(6000, 8)),  # a still night
    ],
)
def test_sound_channels_are_passed(samples):
    assert [state.fault for state in judge_channels(samples, 100)] == [None] * samples.shape[1]


def test_offset_and_level_are_reported():
    state = judge_channels(9.81 + 0.02 * np.random.default_rng(0).normal(size=(6000, 1)), 100)[0]
    assert (state.offset, state.rms, state.noise) == pytest.approx((9.81, 0.02, 0.02), rel=0.05)
