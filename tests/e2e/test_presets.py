"""The options of scatter init that set up an experiment. test_manual.py runs each preset to its answer."""

import json
import re

import crystals
import harness
import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("scatter")

SHAPE = (300, 400)
NEEDED = {"ct": ("--translation", "x=-2:2:5", "--rotation", "omega=0:90:4"), "grazing": ("--incidence", 0.2)}


def init(folder, *options, check=True):
    harness.write_poni(folder / "a.poni", SHAPE, wavelength=3e-11)
    return harness.run("scatter", "init", "a.poni", *options, cwd=folder, check=check)


def without_comments(text):
    return json.loads(re.sub(r"^ *//.*\n", "", text, flags=re.MULTILINE))


@pytest.mark.parametrize("preset", ["powder", "saxs", "xpcs", "ct", "grazing"])
def test_a_preset_is_valid_and_explains_its_keys(tmp_path, preset):
    init(tmp_path, "--preset", preset.upper(), *NEEDED.get(preset, ()), "--unit", "Q_a^-1")
    assert "is valid" in harness.run("scatterd", "--config", tmp_path / "scatterd.json", "--check").stdout
    text = (tmp_path / "scatterd.json").read_text()
    assert re.search(r'// The PONI file.*\n(  //.*\n)*  "geometry": "a.poni"', text)
    integration = without_comments(text)["integrations"][0]
    assert integration["unit"].endswith("_A^-1")
    assert integration.get("poisson_floor", "errors" in integration) == (preset == "powder")


def test_files_ports_and_names_go_into_the_config_as_they_are(tmp_path):
    hostile = 'a"b */ \\ // c'
    (tmp_path / "set").mkdir()
    for name in ("one.npy", f"set/{hostile.replace('/', '|')}.npy"):
        np.save(tmp_path / name, np.zeros(SHAPE, np.uint8))
    masks = ("--mask", "one.npy", "--mask", name)
    phase = ("--phase", crystals.saved(tmp_path, crystals.CEO2, "ceria.cif"))
    places = ("--publish-port", 7001, "--http-port", 7002, "--directory", hostile, "--output", "set/a.json")
    init(tmp_path, "--preset", "powder", *masks, *phase, *places, "--fit", "p=1=-1e0: 22", "--range", "1:80")
    config = without_comments((tmp_path / "set/a.json").read_text())
    assert config["corrections"]["mask"] == [str(tmp_path / "one.npy"), name.removeprefix("set/")]
    assert (config["publish"], config["stats"]) == (
        {"bind": "tcp://127.0.0.1:7001"},
        {"listen": "127.0.0.1:7002"},
    )
    assert config["write"] == {"directory": hostile}
    (integration,) = config["integrations"]
    assert (integration["bins"], integration["radial_range"]) == (500, [1, 80])
    assert integration["fits"] == [{"name": "p=1", "model": "pseudo_voigt", "range": [-1, 22]}]
    assert integration["phases"] == [{"name": "ceria", "cif": str(tmp_path / "ceria.cif")}]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--range", "1,5:2"), "--range takes LOW:HIGH"),
        (("--range", "1:2:3"), "--range takes LOW:HIGH"),
        (("--range", "5:2"), "radial_range"),
        (("--fit", "1:2"), "--fit takes NAME=LOW:HIGH"),
        (("--unit", "furlong"), "furlong"),
        (("--mask", "absent.edf"), "absent.edf"),
        (("--phase", "absent.cif"), "absent.cif"),
        (("--http-port", 70000), "70000"),
        (("--incidence", 1), "--incidence needs --preset grazing"),
        (("--preset", "grazing"), "needs --incidence"),
        (("--preset", "grazing", "--incidence", 1, "--fit", "p=1:2"), "--fit needs --cut"),
        (("--preset", "ct", "--translation", "x=0:1:5"), "needs --rotation"),
        (("--preset", "ct", "--translation", "x=0:1:2.5", "--rotation", "r=0:1:2"), "whole number"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(tmp_path, options, cause):
    ended = init(tmp_path, *options, check=False)
    assert ended.returncode == 1 and cause in ended.stderr, ended.stderr
    assert not (tmp_path / "scatterd.json").exists()
