"""XRD-CT: the sinogram of one peak, from a scan that has a series for each rotation angle.

usage: scatter merge --stack out/angle_*.h5 --output scan.h5
       sinogram.py scan.h5 LOW HIGH sinogram.png

The frames have the values `rotation` and `translation`. The numbers are saved beside the picture, as .npy.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import scatterd


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stack", type=Path)
    parser.add_argument("low", type=float)
    parser.add_argument("high", type=float)
    parser.add_argument("picture", type=Path)
    given = parser.parse_args()

    with scatterd.Result(given.stack) as scan:
        radial = scan.pattern("radial")
        near = (radial > given.low) & (radial < given.high)
        # Line by line, since a whole scan may not fit in memory. A lost frame is NaN, and shifts nothing.
        lines = [scan.pattern(rows=line)[:, near] for line in range(len(scan.state))]
        sinogram = np.array([(line - line[:, [0, -1]].mean(1, keepdims=True)).sum(1) for line in lines])
        rotation, translation = scan.values["rotation"], scan.values["translation"]

    backwards = np.nanmean(np.diff(translation), axis=1) < 0  # as every other line of a snake scan is
    sinogram[backwards] = sinogram[backwards, ::-1]
    np.save(given.picture.with_suffix(".npy"), sinogram)

    figure = Figure(layout="constrained")
    axes = figure.add_subplot(xlabel="translation", ylabel="rotation", title=f"{given.low} to {given.high}")
    extent = (np.nanmin(translation), np.nanmax(translation), np.nanmin(rotation[0]), np.nanmax(rotation[-1]))
    figure.colorbar(axes.imshow(sinogram, origin="lower", aspect="auto", extent=extent))
    figure.savefig(given.picture)


if __name__ == "__main__":
    main()
