"""An LSTM with a linear head, straight from its equations, in float64."""

import numpy as np


def predict(gates, head, sequence, inputs):
    units = len(gates) // 4
    results = []
    for example in inputs:
        h, c, outputs = np.zeros(units), np.zeros(units), []
        for x in example:
            i, f, g, o = np.split(gates @ np.concatenate([h, x, [1.0]]), 4)
            c = _sigmoid(f) * c + _sigmoid(i) * np.tanh(g)
            h = _sigmoid(o) * np.tanh(c)
            outputs.append(head @ np.append(h, 1.0))
        results.append(outputs if sequence else outputs[-1])
    return np.array(results)


def finite_differences(network, examples, step=1e-6):
    """The gradients of the weighted mean squared error, for the gates and for the head."""
    parts = [network.gates.astype(float), network.head.astype(float)]
    slopes = [np.zeros_like(part) for part in parts]
    for part, slope in zip(parts, slopes, strict=True):
        for index in np.ndindex(part.shape):
            for sign in (1, -1):
                part[index] += sign * step
                errors = predict(*parts, network.sequence, examples.inputs) - examples.targets
                slope[index] += sign * np.mean(examples.weights * errors**2) / (2 * step)
                part[index] -= sign * step
    return slopes


def _sigmoid(x):
    return 1 / (1 + np.exp(-x))
