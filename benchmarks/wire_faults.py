"""What line noise gets past each decoder, and a short fuzzing run of each.

Seeded bit flips, dropped stretches and garbage, one for every 100 samples, spoil a known stream, which is
then cut at random. A sample is wrong if its values, at the place that the decoder gives it, are not those
sent. Text has no checksum, so there a sample is wrong if it was never sent at all. The fuzzer damages,
splices and repeats good streams and adds hostile tokens; a finding is an exception, a warning or a
malformed batch.
"""

import time
import warnings
from collections.abc import Iterator

import numpy as np

from benchmarks import Figure
from tests.support.line_noise import damage, feed_in_pieces, numbered
from tests.support.wires import WIRES

_TOKENS = (
    b"nan",
    b"-inf",
    b"1e308",
    b"-1e308",
    b"9" * 400,
    b"\n",
    b",",
    b"x:",
    b"\0",
    b"\xff" * 8,
    b"stop 01",
)
_WHOLE_BYTES = 3000  # at each end, so that the first and last samples are known to arrive


def _spoiled(kind: str, count: int) -> tuple[list, np.ndarray]:
    random = np.random.default_rng(0)
    decoder, wire, sent = WIRES[kind](count)
    middle = damage(wire[_WHOLE_BYTES:-_WHOLE_BYTES], random, count // 100)
    return feed_in_pieces(decoder, wire[:_WHOLE_BYTES] + middle + wire[-_WHOLE_BYTES:], random), sent


def _epson_passes_flip(bit: int) -> bool:
    decoder, wire, _ = WIRES["epson"](60)
    flipped = (int.from_bytes(wire) ^ 1 << 10 * 24 * 8 + bit).to_bytes(len(wire))
    return len(numbered(decoder.feed(flipped))[1]) != 59


def _fuzz(kind: str, seconds: float) -> tuple[int, int]:
    random, end_s, runs, findings = np.random.default_rng(1), time.process_time() + seconds, 0, 0
    while time.process_time() < end_s:
        decoder, wire, _ = WIRES[kind](100)
        for _ in range(random.integers(8)):
            at, start, end = random.integers(len(wire), size=3)
            wire = wire[:at] + (wire[start:end] or _TOKENS[random.integers(len(_TOKENS))]) + wire[at:]
        runs += 1
        try:
            with warnings.catch_warnings(action="error"):
                batches = feed_in_pieces(decoder, damage(wire, random, random.integers(50)), random, 400)
            findings += any(not batch.samples.size or (batch.lost or 0) < 0 for batch in batches)
        except Exception:
            findings += 1
    return runs, findings


def run() -> Iterator[Figure]:
    count = 1_200_000
    for kind, goal in ("modewatch", "none wrong, exact count"), ("epson", "all that a 16-bit sum can catch"):
        batches, sent = _spoiled(kind, count)
        places, samples = numbered(batches)
        wrong = (samples != sent[np.minimum(places, count - 1)].astype(np.float32)).any(axis=1).sum()
        counted = sum(batch.lost or 0 for batch in batches)
        measured = f"{wrong} wrong in {len(samples):,}; {counted:,} counted lost of {count - len(samples):,}"
        yield Figure(f"{kind} under line noise", measured, "", goal)
    passed = sum(_epson_passes_flip(bit) for bit in range(24 * 8))
    yield Figure("epson, each bit of a burst flipped", f"{passed} of {24 * 8} pass", "", "none")
    batches, sent = _spoiled("text with a counter", 100_000)
    known, samples = set(map(tuple, sent.tolist())), numbered(batches)[1]
    wrong = sum(tuple(row) not in known for row in samples.tolist())
    yield Figure("text with a counter under line noise", f"{wrong} of 1,000 faults pass as a wrong value")
    totals = [_fuzz(kind, 2) for kind in WIRES]
    runs, findings = map(sum, zip(*totals, strict=True))
    yield Figure("fuzzing, 2 s for each format", f"{findings} findings in {runs:,} streams", "", "none")
