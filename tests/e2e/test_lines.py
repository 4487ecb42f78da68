"""`scatter lines`: CIF files as databases write them, against gemmi's Python."""

import re

import crystals
import gemmi
import harness
import numpy as np
import pytest
from crystals import BADDELEYITE, CEMENTITE, CEO2, CORUNDUM, RUTILE, SILICON, cif, cubic

SYMBOL = re.compile(r"_symmetry_space_group_name_H-M .*")
SILICON_2 = cif("F d -3 m:2", cubic(5.431144), "Si1 Si 0.125 0.125 0.125 1 0.006")
UNIQUE_C = cif("P 1 1 21/n", (5.1, 6.2, 7.3, 90, 90, 104), "Zr1 Zr 0.27 0.04 0.21 1 0.004")
SHARED_SITE = cif(
    "F m -3 m", cubic(5.3), "Ce1 Ce 0 0 0 0.7 0.003", "Zr1 Zr 0 0 0 0.3 0.005", "O1 O .25 .25 .25 .9 0"
)


def with_symmetry(text, symmetry):
    return SYMBOL.sub(symmetry, text)


def with_symbol(text, symbol, more=""):
    return with_symmetry(text, f"_space_group_name_H-M_alt '{symbol}'\n{more}")


def operations(symbol):
    listed = "\n".join(f"'{op.triplet()}'" for op in gemmi.SpaceGroup(symbol).operations())
    return f"loop_\n_symmetry_equiv_pos_as_xyz\n{listed}"


def anisotropic(letter, scale):
    tags = "\n".join(f"_atom_site_aniso_{letter}_{n}" for n in (11, 22, 33, 12, 13, 23))
    values = " ".join(str(scale * u) for u in (0.02, 0.01, 0.03, 0.004, -0.006, 0.002))
    return f"{BADDELEYITE}loop_\n_atom_site_aniso_label\n{tags}\nO2 {values}\n"


def check(path, reference):
    printed = harness.run("scatter", "lines", path, "--least-spacing", 0.8).stdout
    found = {tuple(row[:3].astype(int)): row[3:6] for row in np.loadtxt(printed.splitlines())}
    wanted = crystals.lines(reference, 0.8)
    assert set(found) == {line[0] for line in wanted}
    largest = max(line[3] for line in wanted)
    for hkl, spacing, multiplicity, f_squared in wanted:
        assert found[hkl][:2] == pytest.approx([spacing, multiplicity], abs=1e-6)
        assert found[hkl][2] == pytest.approx(f_squared, rel=2e-3, abs=1e-5 * largest)
    spacings = [row[0] for row in found.values()]
    assert spacings == sorted(spacings, reverse=True)
    mass = sum(
        site.occ * site.element.weight for site in crystals.structure(reference).get_all_unit_cell_sites()
    )
    assert float(re.search(r"mass: (\S+)", printed)[1]) == pytest.approx(mass, rel=1e-4)
    return printed


FREE = {
    "cubic": "a=b=c",
    "hexagonal": "a=b c",
    "trigonal": "a=b c",
    "rhombohedral": "a=b=c alpha=beta=gamma",
    "tetragonal": "a=b c",
    "orthorhombic": "a b c",
    "monoclinic": "a b c beta",
    "triclinic": "a b c alpha beta gamma",
}


@pytest.mark.parametrize("system", crystals.BY_SYSTEM)
def test_lines_agree_with_gemmi(tmp_path, system):
    text = crystals.BY_SYSTEM[system]
    assert f"# free: {FREE[system]}\n" in check(crystals.saved(tmp_path, text), text)


# Each is a file, and a plain one that means the same.
SPELLINGS = {
    "uncertainties": (CEO2.replace("5.41165", "5.41165(12)").replace("0.003", "0.003(1)"), CEO2),
    "old symbol": (with_symbol(CEO2, "F m 3 m"), CEO2),
    "no blanks": (with_symbol(CEO2, "Fm3m"), CEO2),
    "full cubic symbol": (with_symbol(CEO2, "F 4/m -3 2/m"), CEO2),
    "full tetragonal symbol": (with_symbol(RUTILE, "P 42/m 21/n 2/m"), RUTILE),
    "full orthorhombic symbol": (with_symbol(CEMENTITE, "P 21/n 21/m 21/a"), CEMENTITE),
    "hexagonal axes": (with_symbol(CORUNDUM, "R -3 c H"), CORUNDUM),
    "number": (with_symmetry(CORUNDUM, "_space_group_IT_number 167"), CORUNDUM),
    "rhombohedral number": (
        with_symmetry(crystals.BISMUTH, "_symmetry_Int_Tables_number 166"),
        crystals.BISMUTH,
    ),
    "Hall symbol": (with_symmetry(CEMENTITE, "_space_group_name_Hall '-P 2ac 2n'"), CEMENTITE),
    "operations before symbol": (with_symbol(SILICON_2, "F d -3 m:1", operations("F d -3 m:2")), SILICON),
    "decimal shifts": (with_symmetry(CORUNDUM, operations("R -3 c").replace("1/3", "0.3333")), CORUNDUM),
    "second origin": (SILICON_2, SILICON),
    "origin as a letter": (with_symbol(SILICON_2, "F d -3 m Z"), SILICON),
    "origin by formula": (
        with_symbol(SILICON_2, "F d -3 m", "_chemical_formula_sum Si\n_cell_formula_units_Z 8"),
        SILICON,
    ),
    "unique axis c": (with_symbol(UNIQUE_C, "P 21/n"), UNIQUE_C),
    "shared site": (SHARED_SITE, SHARED_SITE),
    "rounded position": (crystals.ZINCITE.replace("0.333333 0.666667", "0.333 0.667"), crystals.ZINCITE),
    "ions": (CEO2.replace(" Ce ", " Ce4+ ").replace(" O ", " O2- "), CEO2),
    "labels alone": (re.sub(r"_atom_site_type_symbol\n| Ce(?= )| O(?= )", "", CEO2), CEO2),
    "B": (CEO2.replace("U_iso", "B_iso").replace("0.003", "0.23687").replace("0.006", "0.47374"), CEO2),
    "anisotropic U": (anisotropic("U", 1), anisotropic("U", 1)),
    "anisotropic B": (anisotropic("B", 8 * np.pi**2), anisotropic("U", 1)),
    "several blocks": (f"data_global\n_journal_year 1990\n{CEO2}data_pattern\n_cell_length_a 3\n", CEO2),
    "as Windows saves it": ("\ufeff" + CEO2.upper().replace("\n", "\r\n"), CEO2),
    "newer tags": (CEO2.replace("_cell_", "_cell.").replace("_atom_site_", "_atom_site."), CEO2),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spellings_give_the_same_lines(tmp_path, name):
    text, plain = SPELLINGS[name]
    check(crystals.saved(tmp_path, text), plain)


def test_a_file_from_a_database(shared):
    plain = cif("F m -3 m", cubic(5.4631), "Ca Ca 0 0 0 1 0", "F F 0.25 0.25 0.25 1 0")
    check(shared / "real/cif/fluorite.cif", plain)


def test_angles_end_where_the_wavelength_does(tmp_path):
    arguments = ("--wavelength", 1.5406e-10, "--least-spacing", 0.1)
    printed = harness.run("scatter", "lines", crystals.saved(tmp_path, SILICON), *arguments).stdout
    assert np.loadtxt(printed.splitlines())[[0, -1], -1] == pytest.approx([28.441, 158.61], abs=0.01)


REFUSED = {
    "no cell": re.sub(r"_cell.*\n", "", CEO2),
    "no symmetry": with_symmetry(CEO2, ""),
    "no atoms": CEO2.split("loop_")[0],
    "contradicts its space group": CEO2.replace("length_c 5.41165", "length_c 5.5"),
    "contradicts its symmetry operations": with_symmetry(CORUNDUM, operations("P 4")),
    "several structures": CEO2 + RUTILE.replace("data_structure", "data_other"),
    "which origin": with_symbol(SILICON, "F d -3 m"),
    "is unknown": with_symbol(CEO2, "Q 7"),
    "no group": with_symmetry(RUTILE, operations("P 4").rsplit("\n", 1)[0]),
    "has 192": with_symbol(CEO2, "F m -3 m", operations("P m -3 m")),
    "no element": CEO2.replace(" Ce ", " Qq "),
    "no number": CEO2.replace("5.41165", "5,41165"),
    "no position": CEO2.replace("0.25 0.25 0.25", "0.25 ? 0.25"),
    "no cell has the angles": cif("P 1", (4, 5, 6, 20, 30, 100), "C C 0 0 0 1 0"),
    "not valid CIF": "<html>Not found</html>",
    "the limit is 2000": CEO2 + "O O 0.1 0.2 0.3 1 0\n" * 2000,
    "too many to list": cif("P 1", cubic(900), "C C 0 0 0 1 0"),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_file_is_refused_by_name(tmp_path, cause):
    ended = harness.run("scatter", "lines", crystals.saved(tmp_path, REFUSED[cause], "bad.cif"), check=False)
    assert (ended.returncode, ended.stdout) == (1, "")
    assert "bad.cif: " in ended.stderr
    assert cause in ended.stderr
