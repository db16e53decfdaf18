"""Any text gives a problem or a clear refusal."""

from hypothesis import given, settings
from hypothesis import strategies as st

from fmpde import InputError, Problem
from fmpde._problem.values import FUNCTIONS

ATOMS = ["u", "u_x", "u_xx", "u_t", "u_n", "x", "t", "pi", "e", "0", "1", "2", "-1", "1e308", "0.5"]
WORDS = [*ATOMS, *"+-*/^()[],=<>", "at", "on", "where", "and", "or", "boundary", "periodic", "in"]
CALLS = [*FUNCTIONS, "diff", "grad", "div", "laplace", "dot", "where", "normal"]


def _larger(parts):
    return st.one_of(
        st.builds("({} {} {})".format, parts, st.sampled_from("+-*/^<>"), parts),
        st.builds("{}({})".format, st.sampled_from(CALLS), parts),
        st.builds("{}({}, {})".format, st.sampled_from(CALLS), parts, parts),
        st.builds("where({} < {}, {}, 1)".format, parts, parts, parts),
        st.builds("[{}, {}]".format, parts, parts),
    )


EXPRESSIONS = st.recursive(st.sampled_from(ATOMS), _larger, max_leaves=8)
TEXTS = EXPRESSIONS | st.text() | st.lists(st.sampled_from(WORDS + CALLS)).map(" ".join)
SETTINGS = settings(max_examples=300, deadline=None, derandomize=True, database=None)


def _accepted_or_refused(**change):
    keys = {
        "equations": "u_t = u_xx",
        "conditions": ["u = x at t = 0"],
        "domain": {"x": [0, 1], "t": [0, 1]},
    }
    try:
        assert Problem(**keys | change).unknowns == ["u"]
    except InputError as error:
        assert len(str(error)) > 20


@SETTINGS
@given(TEXTS)
def test_equations(text):
    _accepted_or_refused(equations=f"u_t = {text}")


@SETTINGS
@given(
    TEXTS, st.sampled_from(["u = {} at x = 0", "u = 0 at x = {}", "u = 0 on box where {}", "{}"])
)
def test_conditions(text, form):
    _accepted_or_refused(conditions=["u = x at t = 0", form.format(text)])


@SETTINGS
@given(TEXTS, st.sampled_from(["constants", "exclude", "exact", "estimate"]))
def test_tables(text, table):
    _accepted_or_refused(**{table: {"u" if table == "exact" else "c": text}})
