"""Simulated structures with one nonlinear joint, and a plain linear filter to compare with."""

import numpy as np
from numba import njit
from numpy.lib.stride_tricks import sliding_window_view

JOINTS = ("linear", "rattle", "crack", "cubic")


@njit(cache=True)
def _integrate(forces, masses, springs, dampers, joint, kind, size, step_s, every):
    count = len(masses)
    position, velocity = np.zeros(count), np.zeros(count)
    accelerations, stretches = np.empty((len(forces) // every, count)), np.empty(len(forces) // every)
    for step in range(len(forces)):
        pull = forces[step] - 0.3 * masses * velocity
        for spring in range(count):
            stretch = position[spring] - (position[spring - 1] if spring else 0.0)
            speed = velocity[spring] - (velocity[spring - 1] if spring else 0.0)
            felt = stretch
            if spring == joint:
                stretches[step // every] = stretch
                if kind == 1:  # slack, and then a stop on either side
                    felt = 0.2 * stretch + 3 * (stretch - min(max(stretch, -size), size))
                elif kind == 2:  # open under tension, closed under compression
                    felt = stretch * (0.4 if stretch > 0 else 1.0)
                elif kind == 3:
                    felt = stretch * (1 + (stretch / size) ** 2)
            force = springs[spring] * felt + dampers[spring] * speed
            pull[spring] -= force
            if spring:
                pull[spring - 1] += force
        if step % every == 0:
            accelerations[step // every] = pull / masses
        velocity += pull / masses * step_s
        position += velocity * step_s
    return accelerations, stretches


def chain(
    kind, seconds=300, rate_hz=100, *, loaded=(0,), top=0.002, joint=4, damping=0.15, noise=0.01, seed=0
):
    """Accelerations (samples, 5) of four unit masses in a row, and a fitting of mass `top` on the last.

    The first is tied to the ground, and the modes lie from 2 to 14 Hz. The spring below mass `joint` is
    of `kind`, and has the damping ratio `damping`. Each mass in `loaded` gets its own random force up to
    20 Hz. `noise` is a share of each channel's RMS.

    A heavy part pushes back on its neighbours, and a linear filter then reads the joint's force from
    them. The fitting is light so that only a nonlinear model can follow it.
    """
    random = np.random.default_rng(seed)
    every = int(np.ceil(2000 / rate_hz))
    steps, step_s = round(seconds * rate_hz) * every, 1 / (rate_hz * every)
    spectrum = np.fft.rfft(random.standard_normal((steps, len(loaded))), axis=0)
    spectrum[np.fft.rfftfreq(steps, step_s) > 20] = 0
    forces = np.zeros((steps, 5))
    forces[:, loaded] = np.fft.irfft(spectrum, steps, axis=0)
    masses = np.array([1, 1, 1, 1, top], float)
    springs = 2000 * masses
    dampers = 0.001 * springs
    dampers[joint] = 2 * damping * np.sqrt(springs[joint] * masses[joint])
    system = forces, masses, springs, dampers, joint
    size = _integrate(*system, 0, 1.0, step_s, every)[1].std()
    clean = _integrate(*system, JOINTS.index(kind), size, step_s, every)[0]
    return clean + noise * clean.std(axis=0) * random.standard_normal(clean.shape)


def least_squares_rmse(samples, target, reach):
    """Test error of the filter from -`reach` to `reach` that fits the first 70% best, from its definition.

    The last `reach` samples, for which it has no inputs, are not held against it.
    """
    split = int(0.7 * len(samples))
    centred = samples - samples[:split].mean(axis=0, dtype=float)
    windows = sliding_window_view(np.delete(centred, target, axis=1), 2 * reach + 1, axis=0)
    wanted = centred[reach : len(samples) - reach, target]

    def parts(first, last):
        for start in range(first, last, 4096):
            stop = min(start + 4096, last)
            yield windows[start:stop].reshape(stop - start, -1), wanted[start:stop]

    products, cross = 0.0, 0.0
    for rows, values in parts(0, split - reach):
        products, cross = products + rows.T @ rows, cross + rows.T @ values
    taps = np.linalg.solve(products, cross)
    errors = np.concatenate([rows @ taps - values for rows, values in parts(split - reach, len(wanted))])
    return float(np.sqrt(np.mean(errors**2)))
