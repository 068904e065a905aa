"""From a few values of a characteristic function back to the distribution of the scores.

Adding up the Fourier series would ring where scores are tied, have long tails or separate the classes. The
distribution of greatest entropy with the same values is never negative, and so stays close in those cases too.
"""

import numpy as np

_POINTS = 2048
# How loosely the values are matched. They are rounded, and ties lie between the points.
_SLACK = 1e-5
_MOST_STEPS = 100


def spread(values: np.ndarray, frequencies: np.ndarray, low: float, high: float) -> np.ndarray:
    """The share of the scores at evenly spaced points from `low` to `high`, given the mean of exp(i w score) at each w.

    The shares are proportional to exp(waves @ weights), and Newton's method finds the weights.
    """
    angles = np.outer(np.linspace(low, high, _POINTS), frequencies)
    waves, wanted = np.hstack([np.cos(angles), np.sin(angles)]), np.concatenate([values.real, values.imag])

    def evaluate(weights: np.ndarray) -> tuple[float, np.ndarray]:
        exponents = waves @ weights
        shares = np.exp(exponents - exponents.max())
        loss = exponents.max() + np.log(shares.sum()) - weights @ wanted + _SLACK * weights @ weights / 2
        return loss, shares / shares.sum()

    weights = np.zeros(len(wanted))
    loss, shares = evaluate(weights)
    for _ in range(_MOST_STEPS):
        means = shares @ waves
        gradient = means - wanted + _SLACK * weights
        hessian = (waves.T * shares) @ waves - np.outer(means, means) + _SLACK * np.eye(len(wanted))
        step = np.linalg.solve(hessian, gradient)
        if gradient @ step < 1e-7:
            break
        while (tried := evaluate(weights - step))[0] > loss:
            step /= 2
        weights, (loss, shares) = weights - step, tried
    return shares
