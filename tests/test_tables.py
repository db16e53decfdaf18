"""A table as people save it gives the clean table's values, or a message that names the cause."""

from pathlib import Path

import numpy as np
import pytest
import scipy.io

from fmpde import InputError
from fmpde._data.tables import read_tables
from fmpde._data.values import read_values

SAVED = {
    "clean": "x,t,u\n0.5,1,-2.25\n0.25,2,\n",
    "windows": "\ufeffx,t,u\r\n0.5,1,-2.25\r\n0.25,2,\r\n",
    "decimal commas": "x;t;u\n0,5;1;-2,25\n0,25;2;\n",
    "tabs": "x\tt\tu\n0.5\t1\t-2.25\n0.25\t2\tNaN\n",
    "spaces": "  x    t   u\n 0.5  1  -2.25\n 0.25 2  nan\n",
    "title": "Values of x, t and u,,\n,,\nx,t,u\n0.5,1,-2.25\n0.25,2,#N/A\n",
    "empty rows": "\nx,t,u,,\n\n0.5,1,-2.25,,\n,,,,\n0.25,2,,,\n\n",
    "case and units": '"X (m)", T [s], U\n0.5, 1, −2.25\n0.25, 2, n/a\n',
    "row of units": "x,t,u\n(m),(s),(K)\n0.5,1,-2.25\n0.25,2,\n",
    "other order": "note,u,t,x\nfirst,-2.25E0,1,.5\n,,2,0.25\n",
    "comsol": "% Model: m.mph\n% Nodes: 2\n% x   t   u (m/s) @ Re=100\n0.5 1 -2.25\n0.25 2 NaN\n",
    "no header": "0.5 1 -2.25\n0.25 2 nan\n",
}


def _read(text):
    Path("t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_values("t.csv", ["x", "t"], ["u"])


@pytest.mark.parametrize("form", SAVED)
def test_every_form_gives_the_same_values(form):
    known = _read(SAVED[form])
    found = [*known.coordinates.values(), known.values["u"]]
    np.testing.assert_array_equal(found, [[0.5, 0.25], [1, 2], [-2.25, np.nan]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('x,t,u\n0,1,"1,234"\n', "line 2, column 'u'.*thousands separator"),
        ("x,t,u\n0,1,2\n0,1,high\n", "line 3, column 'u': 'high' is no finite number"),
        ("x,t,u\n,1,2\n", "every row needs its coordinates"),
        ("x,t,u\n0,1,2\n0,1,2,5\n", "line 3 has 4 cells"),
        ("x,t,u,u\n0,1,2,3\n", "2 columns named 'u'"),
        ("x,time,u\n0,1,2\n", "needs a header that names the columns x, t"),
        ("x,t,v\n0,1,2\n", "no values of u"),
        ("x,t,u\n", "no rows"),
        ("", "needs a header"),
        ("x,t,u\n0,1,2\n".encode("utf-16"), "CSV UTF-8"),
    ],
)
def test_a_doubtful_table_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        _read(text)


@pytest.mark.parametrize("flipped", [False, True])
def test_a_matlab_grid_is_read_in_either_order(flipped):
    x, t = np.arange(4.0), np.arange(3.0)
    u = x[:, None] + 10 * t
    scipy.io.savemat("r.mat", {"x": x, "tt": t, "uu": u.T if flipped else u})
    known = read_values("r.mat", ["x", "t"], ["u"])
    assert (known.values["u"] == known.coordinates["x"] + 10 * known.coordinates["t"]).all()


def test_a_square_grid_is_not_guessed():
    with pytest.raises(InputError, match="cannot be told apart"):
        read_values({"x": np.arange(3), "t": np.arange(3), "u": np.eye(3)}, ["x", "t"], ["u"])


def test_the_public_references(public_data):
    cavity = read_values(public_data / "pinnacle/lid_driven_a4.dat", ["x", "y"], ["u", "v", "p"])
    x, lid = cavity.coordinates["x"], cavity.coordinates["y"] == 1
    np.testing.assert_allclose(cavity.values["u"][lid], 4 * x[lid] * (1 - x[lid]), atol=1e-2)
    holes = read_values(public_data / "pinnacle/poisson_classic.dat", ["x", "y"], ["u"])
    np.testing.assert_allclose(holes.values["u"][np.abs(holes.coordinates["x"]) == 0.5], 1)
    kdv = read_values(public_data / "raissi/KdV.mat", ["x", "t"], ["u"])
    first = kdv.coordinates["t"] == 0
    initial = np.cos(np.pi * kdv.coordinates["x"][first])
    np.testing.assert_allclose(kdv.values["u"][first], initial, atol=1e-9)


@pytest.mark.parametrize("cell", ["#DIV/0!", "#VALUE!", "#NAME?"])
def test_a_spreadsheet_error_at_the_start_of_a_row_is_no_comment(cell):
    Path("t.csv").write_text(f"x,u\n0,1\n{cell},2\n")
    with pytest.raises(InputError, match="line 3, column 'x'"):
        next(read_tables("t.csv", ["x"])).coordinates(["x"])
