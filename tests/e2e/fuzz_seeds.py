"""Writes sound inputs for each target of tests/fuzz to start from.

usage: fuzz_seeds.py FOLDER
"""

import io
import json
import sys
from pathlib import Path

import cbor2
import fabio
import harness
import numpy as np
import scipy.sparse
from dectris import StreamV1, StreamV2

SHAPE = (8, 12)
IMAGE = np.random.default_rng(1).poisson(2, SHAPE).astype(np.uint32) ** 9
CODECS = ("raw", "byte_offset", "bslz4", "lz4", "events", "bszstd")


def stream(*messages):
    def part(content):
        return json.dumps(content).encode() if isinstance(content, dict) else content

    return b"|message|".join(b"|part|".join(map(part, message)) for message in messages)


def native():
    start = {"type": "start", "series": "s", "frames": 2, "meta": {"file": "a/b.h5", "x": [1.5, None]}}
    values = {"series": "s", "ids": [1], "monitor": [2], "time": [1e9], "values": {"rotation": [3]}}
    for encoding in (*CODECS, "cbf"):
        header = values | {"type": "frames", "shape": SHAPE, "dtype": "uint32", "encoding": encoding}
        yield stream([start], [header, harness.encode(IMAGE, encoding)])
    yield stream([values | {"type": "values"}], [{"type": "end", "series": 7, "frames": 2}])
    arrays = [{"name": "radial", "dtype": "float64", "shape": [2]}]
    yield stream(
        [values | {"version": 1, "arrays": arrays, "shape": SHAPE, "totals": {"done": 1}}, bytes(16)]
    )


def detector(kind):
    for mask in (None, IMAGE % 2):
        series = kind(7, SHAPE, frames=2, mask=mask)
        for compression in ("bslz4", "lz4"):
            yield stream(series.start(), series.image(0, IMAGE, compression), series.end())


def jungfraujoch():
    series = StreamV2(7, SHAPE, frames=2, appendix='{"user": {"file": "a.h5"}}', extra={"magic_number": 1})
    others = [[cbor2.dumps({"type": kind, "magic_number": 1})] for kind in ("calibration", "metadata")]
    yield stream(series.start(), *others, series.image(0, IMAGE.astype("int32"), "bszstd"), series.end())


def codecs():
    for number, encoding in zip((0, 1, 2, 3, 5, 6), CODECS, strict=True):  # the numbers of Encoding
        for code, dtype in ((0, "uint8"), (2, "uint16"), (5, "int32")):
            head = bytes([SHAPE[0] - 1, SHAPE[1] - 1, code, number])
            yield head + harness.encode((IMAGE % 200).astype(dtype), encoding, 32)


def images(scratch):
    yield harness.encode(IMAGE, "cbf")
    for name, kind in (("a.edf", fabio.edfimage.EdfImage), ("a.msk", fabio.fit2dmaskimage.Fit2dMaskImage)):
        kind(data=IMAGE).write(str(scratch / name))
        yield (scratch / name).read_bytes()
    saves = [lambda to, a=array: np.save(to, a) for array in (IMAGE, IMAGE.T.astype(">f8"), [IMAGE > 1] * 2)]
    for kind in (scipy.sparse.csr_array, scipy.sparse.csc_array, scipy.sparse.coo_array):
        saves.append(lambda to, k=kind: scipy.sparse.save_npz(to, k(np.eye(3)), compressed=False))
    for save in saves:
        save(saved := io.BytesIO())
        yield saved.getvalue()


def config():
    yield from (
        path.read_bytes() for path in harness.ROOT.glob("config/**/*.json") if "schema" not in path.name
    )
    yield b"where((x > 2.5e3) & ~isnan(x), log(maximum(x - dark, 1)) ** 2, -gain / 3)"
    yield b'curve\n public-key = "Yne@$w-vo<fVvi]a<NY6T1ed:M$fCG*[IaLV{hID"\n'
    everything = {
        "inputs": [{"protocol": "stream_v2", "connect": "tcp://[::1]:1"}, {"bind": "ipc://a"}],
        "integrations": [{"name": "q", "sigma_clip": {}, "windows": [{"name": "w", "range": [1, 2]}]}],
        "operands": [{"name": "k", "value": 2}],
        "operations": [{"expression": "x * k"}],
        "xpcs": {"rings": {"bins": 3, "radial_range": [1, 2]}},
    }
    yield b"// a comment\n" + json.dumps(everything).encode()


def geometry(scratch):
    yield harness.write_poni(scratch / "a.poni", SHAPE, rotations=(0.1, 0.2, 0.3)).read_bytes()
    yield (harness.ROOT / "config" / "pilatus1m.poni").read_bytes()
    surface = "8 8\n0 0 0 0 60 60 60 60\n0 0 0 0 30 30 30 30\n" + "0.5-1.0E+00 " * 8
    yield (
        "VALID REGION\n0 0 60 30\nGRID SPACING, X-PIXEL SIZE, Y-PIXEL SIZE\n2000 50 50\n"
        f"X-DISTORTION\n{surface}\nY-DISTORTION\n{surface}\n"
    ).encode()
    job = {"version": 3, "dist": 0.1, "poni1": 0, "poni2": 0, "wavelength": 1e-10, "detector": "Pilatus1M"}
    job |= {"nbpt_rad": 80, "unit": "2th_deg", "method": ["full", "csr", "cython"], "error_model": "poisson"}
    yield json.dumps(job | {"polarization_description": [0.9, 0], "azimuth_range": [-60, 120]}).encode()


def tables():
    table = 'id,monitor,"rotation",time\r\n0,1.5,2e3,7\r\n# a note\r\n1,,nan,8\r\n'
    yield from (table.encode(), table.replace(",", ";").encode("utf-16"), table.replace(",", "\t").encode())
    yield b"a/scan_009.cbf\na/scan_010.cbf\na/scan_300K_2.cbf.gz"


def write(folder):
    seeds = {
        "native": native(),
        "stream_v1": detector(StreamV1),
        "stream_v2": [*detector(StreamV2), *jungfraujoch()],
        "codecs": codecs(),
        "images": images(folder),
        "config": config(),
        "geometry": geometry(folder),
        "tables": tables(),
    }
    for target, inputs in seeds.items():
        (folder / target).mkdir(parents=True, exist_ok=True)
        for number, content in enumerate(inputs):
            (folder / target / f"seed{number}").write_bytes(content)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
