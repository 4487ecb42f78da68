"""Fits a Gaussian to one peak of each frame as it is published, until the series ends.

usage: fit_peak.py LOW HIGH [--address tcp://127.0.0.1:5556] [--integration q]
"""

import argparse
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import curve_fit

import scatterd

Array = NDArray[Any]


def peak(x: Array, height: float, centre: float, width: float, background: float) -> Array:
    return np.asarray(height * np.exp(-0.5 * ((x - centre) / width) ** 2) + background)


def fit(x: Array, y: Array, sigma: Array) -> tuple[float, float, float]:
    """The centre, its error, and the width; NaN if there is no peak to fit."""
    try:
        guess = (np.ptp(y), x[np.argmax(y)], np.ptp(x) / 10, y.min())
        found, covariance = curve_fit(peak, x, y, guess, sigma if sigma.all() else None)
    except (RuntimeError, TypeError, ValueError):
        return np.nan, np.nan, np.nan
    return found[1], np.sqrt(covariance[1, 1]), abs(found[2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("low", type=float)
    parser.add_argument("high", type=float)
    parser.add_argument("--address", default="tcp://127.0.0.1:5556")
    parser.add_argument("--integration", default="q")
    given = parser.parse_args()

    with scatterd.Subscriber(given.address, f"pattern/{given.integration}/") as subscriber:
        print("waiting for a series", file=sys.stderr, flush=True)
        print("frame,centre,error,width")
        for message in subscriber.until_end():
            x = message["radial"]
            for row, frame in enumerate(message.ids):
                near = (x > given.low) & (x < given.high) & (message["count"][row] > 0)
                numbers = fit(x[near], message["intensity"][row, near], message["sigma"][row, near])
                print(frame, *(f"{number:.6g}" for number in numbers), sep=",", flush=True)


if __name__ == "__main__":
    main()
