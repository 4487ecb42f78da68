"""CIF texts of well-known structures, and their powder lines by gemmi."""

from collections.abc import Sequence
from pathlib import Path

import gemmi

CELL_TAGS = ("length_a", "length_b", "length_c", "angle_alpha", "angle_beta", "angle_gamma")


def cif(symbol: str, cell: Sequence[object], *atoms: str) -> str:
    """Each atom is "label type x y z occupancy U"."""
    columns = ("label", "type_symbol", "fract_x", "fract_y", "fract_z", "occupancy", "U_iso_or_equiv")
    lines = ["data_structure", *(f"_cell_{tag} {value}" for tag, value in zip(CELL_TAGS, cell, strict=True))]
    lines += [
        f"_symmetry_space_group_name_H-M '{symbol}'",
        "loop_",
        *(f"_atom_site_{name}" for name in columns),
    ]
    return "\n".join([*lines, *atoms, ""])


def cubic(a: object) -> tuple[object, ...]:
    return (a, a, a, 90, 90, 90)


CEO2 = cif("F m -3 m", cubic(5.41165), "Ce1 Ce 0 0 0 1 0.003", "O1 O 0.25 0.25 0.25 1 0.006")
LAB6 = cif("P m -3 m", cubic(4.156826), "La1 La 0 0 0 1 0.005", "B1 B 0.1996 0.5 0.5 1 0.004")
SILICON = cif("F d -3 m:1", cubic(5.431144), "Si1 Si 0 0 0 1 0.006")
BCC_IRON = cif("I m -3 m", cubic(2.8665), "Fe1 Fe 0 0 0 1 0.004")
FCC_IRON = cif("F m -3 m", cubic(3.591), "Fe1 Fe 0 0 0 1 0.006")
CORUNDUM = cif(
    "R -3 c",
    (4.759355, 4.759355, 12.99231, 90, 90, 120),
    "Al1 Al 0 0 0.35216 1 0.003",
    "O1 O 0.30624 0 0.25 1 0.003",
)
BISMUTH = cif("R -3 m", (4.746, 4.746, 4.746, 57.23, 57.23, 57.23), "Bi1 Bi 0.2339 0.2339 0.2339 1 0.01")
ZINCITE = cif(
    "P 63 m c",
    (3.2498, 3.2498, 5.2066, 90, 90, 120),
    "Zn1 Zn 0.333333 0.666667 0 1 0.007",
    "O1 O 0.333333 0.666667 0.382 1 0.007",
)
RUTILE = cif(
    "P 42/m n m", (4.5937, 4.5937, 2.9587, 90, 90, 90), "Ti1 Ti 0 0 0 1 0.006", "O1 O 0.3048 0.3048 0 1 0.005"
)
CEMENTITE = cif(
    "P n m a",
    (5.0896, 6.7443, 4.5248, 90, 90, 90),
    "Fe1 Fe 0.036 0.25 0.852 1 0.005",
    "Fe2 Fe 0.186 0.063 0.328 1 0.005",
    "C1 C 0.89 0.25 0.45 1 0.008",
)
BADDELEYITE = cif(
    "P 1 21/c 1",
    (5.1505, 5.2116, 5.3173, 90, 99.23, 90),
    "Zr1 Zr 0.2754 0.0395 0.2083 1 0.004",
    "O1 O 0.07 0.3317 0.3447 1 0.005",
    "O2 O 0.4496 0.7569 0.4792 1 0.005",
)
# This one is made up.
TRICLINIC = cif(
    "P -1",
    (4.1, 5.3, 6.2, 81.5, 97.2, 105.8),
    "Cu1 Cu 0 0 0 1 0.01",
    "S1 S 0.31 0.27 0.62 1 0.012",
    "O1 O 0.72 0.41 0.18 1 0.02",
)

BY_SYSTEM = {
    "cubic": CEO2,
    "hexagonal": ZINCITE,
    "trigonal": CORUNDUM,
    "rhombohedral": BISMUTH,
    "tetragonal": RUTILE,
    "orthorhombic": CEMENTITE,
    "monoclinic": BADDELEYITE,
    "triclinic": TRICLINIC,
}


def saved(folder: Path, text: str, name: str = "structure.cif") -> Path:
    (folder / name).write_text(text)
    return folder / name


def structure(text: str) -> gemmi.SmallStructure:
    return gemmi.make_small_structure_from_block(gemmi.cif.read_string(text).sole_block())


def lines(text: str, least_spacing: float) -> list[tuple[tuple[int, ...], float, int, float]]:
    """Gives hkl, the spacing in ångströms, the multiplicity and |F|² of each line, the widest first."""
    small = structure(text)
    small.change_occupancies_to_crystallographic()
    calculator = gemmi.StructureFactorCalculatorX(small.cell)
    operations = small.spacegroup.operations()
    found = []
    for hkl in gemmi.make_miller_array(small.cell, small.spacegroup, least_spacing).tolist():
        mates = {
            tuple(sign * n for n in op.apply_to_hkl(hkl)) for op in operations.sym_ops for sign in (1, -1)
        }
        f_squared = abs(calculator.calculate_sf_from_small_structure(small, hkl)) ** 2
        if f_squared > 1e-6:
            chosen = max(mates, key=lambda mate: (sum(n >= 0 for n in mate), mate))
            found.append((chosen, small.cell.calculate_d(hkl), len(mates), f_squared))
    return sorted(found, key=lambda line: -line[1])
