"""What a bad cable does to bytes, and when a device's bursts reach the host."""

import numpy as np


def damage(wire, random, faults):
    """`wire` with so many flipped bits, dropped stretches and bursts of garbage, at random places."""
    pieces, start = [], 0
    for at in np.sort(random.choice(len(wire), faults, replace=False)).tolist():
        pieces.append(wire[start:at])
        start = max(start, at)
        match random.integers(3):
            case 0 if start < len(wire):
                pieces.append(bytes([wire[start] ^ 1 << random.integers(8)]))
                start += 1
            case 1:
                start += int(random.geometric(0.05))
            case _:
                pieces.append(random.bytes(int(random.geometric(0.05))))
    return b"".join([*pieces, wire[start:]])


def feed_in_pieces(decoder, wire, random, longest=3000):
    """The batches of `wire`, cut at random places."""
    batches, start = [], 0
    while start < len(wire):
        end = start + int(random.integers(1, longest + 1))
        batches += decoder.feed(wire[start:end])
        start = end
    return batches


def numbered(batches):
    """Each sample's place by the decoder's own count, from 0, and all the samples."""
    places, place = [], 0
    for batch in batches:
        place += batch.lost or 0
        places.append(place + np.arange(len(batch.samples)))
        place += len(batch.samples)
    return np.concatenate(places), np.concatenate([batch.samples for batch in batches])


def arrivals(true_hz, seconds, random, burst_s=0.1, delay_s=0.004):
    """(samples so far, host time) about four times a second, for uneven bursts with uneven delays."""
    sent_s = arrived_s = 0.0
    while sent_s < seconds:
        sent_s += 0.2 + random.exponential(burst_s)
        arrived_s = max(arrived_s, sent_s + 0.001 + random.exponential(delay_s))
        yield int(sent_s * true_hz), arrived_s
