"""Imports point one way."""

import ast
import graphlib
from pathlib import Path

import pytest

import fmpde

SOURCE = Path(fmpde.__file__).parent
HELPERS = {"_errors", "_files", "_imports", "_machine", "_memory", "_names", "_wording"}
MAY_IMPORT = {
    "_problem": {"_data"},
    "_data": set(),
    "_figures": set(),
    "models": set(),
    "_training": set(),
    "_physics": {"_problem", "_patches", "models"},
    "_patches": {"_problem"},
    "_benchmarks": {"_problem", "_data"},
    "_runs": {"models", "_training", "_figures"},
    "_learning": {"_data", "models", "_training", "_runs", "_figures"},
}
MAY_IMPORT["_solving"] = MAY_IMPORT["_learning"] | {
    "_problem",
    "_physics",
    "_patches",
    "_benchmarks",
}
MAY_IMPORT["_studies"] = set(MAY_IMPORT) - {"_physics"}
MAY_IMPORT["_sweeps"] = {"_problem", "_data", "_patches", "_benchmarks", "_runs", "_training"}
MAY_IMPORT["_sweeps"] |= {"_solving", "_studies"}
MAY_IMPORT["_cli"] = set(MAY_IMPORT) - {"_physics", "models"}


def _imported(part):
    for path in (SOURCE / part).glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module.split(".")


def test_every_part_has_a_rule():
    assert {path.parent.name for path in SOURCE.glob("*/__init__.py")} == set(MAY_IMPORT)


@pytest.mark.parametrize("part", MAY_IMPORT)
def test_a_part_imports_only_what_lies_below_it(part):
    used = {name[1] for name in _imported(part) if name[0] == "fmpde" and len(name) > 1}
    assert used - HELPERS - {part} <= MAY_IMPORT[part]


@pytest.mark.parametrize("part", ["_problem", "_data", "_figures", "_patches"])
def test_these_know_nothing_of_jax(part):
    assert not {name[0] for name in _imported(part)} & {"jax", "equinox", "optax"}


def _modules():
    for path in SOURCE.rglob("*.py"):
        parts = path.relative_to(SOURCE.parent).with_suffix("").parts
        yield ".".join(parts).removesuffix(".__init__"), path


def _imports_by_module():
    """Wherever they stand: at the top, inside a function, or for annotations alone."""
    modules, imports = dict(_modules()), {}
    for module, path in modules.items():
        found = set()
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                found.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{module} has a relative import"
                for alias in node.names:
                    submodule = f"{node.module}.{alias.name}"
                    found.add(submodule if submodule in modules else node.module)
        imports[module] = found & set(modules)
    return imports


def test_no_import_goes_in_a_circle():
    try:
        graphlib.TopologicalSorter(_imports_by_module()).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])))
