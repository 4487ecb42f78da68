"""Users' expressions and kernels, scalars, and corrected images, against numpy."""

import harness
import numpy as np
import pyFAI
import pytest
import stacks
from stacks import saved

SHAPE = (23, 37)
UNARY = """abs arccos arccosh arcsin arcsinh arctan arctanh cbrt ceil cos cosh deg2rad exp exp2 expm1 floor
isfinite isinf isnan log log10 log1p log2 logical_not nan_to_num rad2deg rint round sign sin sinh sqrt square
tan tanh trunc"""
BINARY = "arctan2 fmax fmin fmod hypot logical_and logical_or maximum minimum mod power"
OTHERS = [
    "log(maximum(x - dark, 1e-3))",
    "-x ** 2 + 2 ** -y",
    "2 ** 3 ** 0.5 - x / gain * 3",
    "x // y",
    "x % y",
    "floor(rint(7 * x) / 7)",
    "where((x > 0) & ~(y >= 1) | (x == y), x, np.nan)",
    "clip(x, -1, y)",
    "(x != y) * pi + (x <= .5) * e + (x < -inf)",
    "row * 100 +\n column",
]


def frames_of(dtype, count=3, seed=1):
    frames = np.random.default_rng(seed).integers(0, 100, (count, *SHAPE)).astype(dtype)
    frames[:, 3, 4] = np.nan if dtype == "f4" else np.array(-1).astype(dtype)
    return frames


def as_floats(frames):
    floats = frames.astype("f4")
    floats[:, 3, 4] = np.nan
    return floats


def test_every_function_and_operator_is_numpys(tmp_path):
    """One expression picks a function by the frame's row, so that one kernel serves them all."""
    texts = [f"{name}(x)" for name in UNARY.split()] + [f"{name}(x, y)" for name in BINARY.split()] + OTHERS
    special = np.array([-7, -2.5, -1, -0.5, 0, 0.25, 0.5, 1, 1.5, 3, 7, np.inf, np.nan], "f4")
    x, y = (np.tile(each.ravel(), (len(texts), 1)) for each in np.meshgrid(special, special))
    dark = np.random.default_rng(1).random(x.shape, "f4")
    operands = [
        {"name": "y", "image": saved(tmp_path, y)},
        {"name": "gain", "value": 1.5},
        {"name": "dark", "image": saved(tmp_path, dark)},
    ]
    operations = [{"expression": f"where(row == {row}, {text}, x)"} for row, text in enumerate(texts)]
    row, column = np.indices(x.shape, "f4")
    names = vars(np) | {"np": np, "x": x, "y": y, "dark": dark, "gain": 1.5, "row": row, "column": column}
    for first in range(0, len(texts), 32):
        config = {"operands": operands, "operations": operations[first : first + 32], "images": {}}
        ours = stacks.reduce(tmp_path, config, x)["images/data"][0]
        for index, text in list(enumerate(texts))[first : first + 32]:
            with np.errstate(all="ignore"):
                expected = np.asarray(eval(f"({text})", names), "f4")[index]
            compared = np.isfinite(x[index] + y[index]) if "//" in text else slice(None)
            np.testing.assert_allclose(
                ours[index][compared], expected[compared], rtol=2e-6, atol=1e-6, err_msg=text
            )


@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "f4"])
def test_all_that_follows_sees_the_result_of_the_operations(tmp_path, dtype):
    frames, mask = frames_of(dtype), np.random.default_rng(2).random(SHAPE) < 0.1
    scalars = [
        {"name": each, "statistic": each, "expression": "x * x - 9"} for each in ("sum", "min", "max", "mean")
    ]
    config = {
        "corrections": {"mask": saved(tmp_path, mask)},
        "operations": [{"expression": "x - 50"}, {"expression": "x / 2"}],
        "scalars": [*scalars, {"name": "undefined", "statistic": "max", "expression": "x * x - 9 + sqrt(x)"}],
        "integrations": [{"name": "all", "regions": saved(tmp_path, np.ones(SHAPE))}],
        "events": {"threshold": 20.5},
    }
    ours = stacks.reduce(tmp_path, config, frames)
    x = np.where(mask, np.nan, (as_floats(frames) - 50) / 2).astype(float)
    for each in ("sum", "min", "max", "mean"):
        np.testing.assert_allclose(
            ours[f"values/{each}"], getattr(np, f"nan{each}")(x * x - 9, axis=(1, 2)), rtol=1e-12
        )
    assert np.isnan(ours["values/undefined"]).all()
    np.testing.assert_array_equal(ours["all/data/sum_signal"][:, 0], np.nansum(x, axis=(1, 2)))
    np.testing.assert_array_equal(
        stacks.events_of(ours, 2), (np.flatnonzero(x[2] >= 20.5), x[2][x[2] >= 20.5])
    )


def test_the_example_kernel_runs_between_expressions(tmp_path):
    frames = frames_of("u2")
    frames[1, 0, 0] = frames[2, 10, 20] = 5000
    despeckle = {"file": harness.ROOT / "config" / "despeckle.cl"}
    config = {
        "operands": [{"name": "excess", "value": 500}],
        "operations": [despeckle, despeckle, {"expression": "x + 1"}],
        "images": {},
    }
    expected = np.where(frames == 5000, np.nan, as_floats(frames) + 1)
    np.testing.assert_array_equal(stacks.reduce(tmp_path, config, frames)["images/data"], expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("log(x - dark)", "line 1, column 9: the name is not among"),
        ("x +\n  max(x, 1)", "line 2, column 3: write maximum"),
        ("x ^ 2", "column 3: a power is written **"),
        ("(x", "column 3: a closing bracket"),
        ("clip(x, 1)", "clip takes 3 arguments, not 2"),
        ("0 < x < 1", "cannot be chained"),
        ("x; } __kernel void evil() {", "column 2: an operator"),
        ("(" * 2000 + "x" + ")" * 2000, "nested deeper"),
        ("1e999", "the number cannot be read"),
    ],
    ids=range(9),
)
def test_a_mistake_in_an_expression_is_placed(tmp_path, text, cause):
    said = stacks.refusal(tmp_path, {"operations": [{"expression": "x"}, {"expression": text}], "images": {}})
    assert "operations[1].expression" in said and cause in said


def test_a_mistake_in_a_kernel_is_placed(tmp_path):
    example = (harness.ROOT / "config" / "despeckle.cl").read_text()
    config = {"operations": [{"file": "mine.cl"}], "images": {}}
    for text, cause in (
        (example.replace("float around", "flot around"), ":7:3"),
        (example.replace("uint rows", "float rows"), "must state no work-group size, and take"),
        (example.replace("void operate", "void other"), "has no kernel named"),
    ):
        (tmp_path / "mine.cl").write_text(text, "utf-8-sig", newline="\r\n")
        said = stacks.refusal(tmp_path, config)
        assert "mine.cl" in said and cause in said


@pytest.mark.parametrize(("every", "summed"), [(1, False), (3, False), (4, True), (0, True)])
def test_corrected_images_are_published_and_written(tmp_path, every, summed):
    random, frames = np.random.default_rng(3), frames_of("i4", 10)
    frames[2, 5, 6] = -2
    dark, flat, mask = random.random(SHAPE), 1 + random.random(SHAPE), random.random(SHAPE) < 0.1
    corrections = {
        "dark": saved(tmp_path, dark),
        "flat": saved(tmp_path, flat),
        "mask": saved(tmp_path, mask),
    }
    config = {
        "geometry": stacks.poni(tmp_path, SHAPE),
        "corrections": corrections,
        "images": {"every": every, "sum": summed},
        "batch": {"frames": 3},
    }
    order = [*random.permutation(10), 4]
    with harness.Daemon(tmp_path, config) as daemon:
        daemon.send_frames("s", frames[order], ids=order)
        daemon.send({"type": "end", "series": "s", "frames": 10})
        heard = daemon.until_end("s")
    solid_angle = pyFAI.load(str(config["geometry"])).solidAngleArray(SHAPE)
    corrected = np.where(mask | (frames < 0), np.nan, (frames - dark) / flat / solid_angle)
    groups = [
        corrected[first : first + ((every or 10) if summed else 1)] for first in range(0, 10, every or 10)
    ]
    counts = np.array([np.isfinite(group).sum(axis=0) for group in groups])
    expected = np.where(counts > 0, [np.nansum(group, axis=0) for group in groups], np.nan)
    stored = stacks.read(heard.end["file"])
    np.testing.assert_allclose(stored["images/data"], expected, rtol=1e-5, atol=1e-5)
    assert stored["images/frames"].tolist() == [len(group) for group in groups]
    if summed:
        np.testing.assert_array_equal(stored["images/count"], counts)
    published = sorted(heard.on("image/"), key=lambda message: message.header["ids"])
    np.testing.assert_array_equal(
        [message.arrays["image"][0] for message in published], stored["images/data"]
    )
