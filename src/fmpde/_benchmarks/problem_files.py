"""A problem from its file or its built-in name."""

from pathlib import Path

from fmpde._benchmarks.names import PROBLEMS
from fmpde._errors import InputError, suggest
from fmpde._problem.problem import Problem


def find_problem(problem: Problem | str | Path) -> Problem:
    if isinstance(problem, Problem):
        return problem
    if not isinstance(problem, str | Path):
        raise InputError(
            f"Expected a Problem, a path or a built-in name, not a {type(problem).__name__}."
        )
    if isinstance(problem, str) and problem in PROBLEMS and not Path(problem).is_file():
        return Problem.from_file(PROBLEMS[problem])
    if not Path(problem).exists() and not Path(problem).suffix:
        raise InputError(
            f"'{problem}' is neither a file nor a built-in problem. "
            f"{suggest(str(problem), PROBLEMS)}"
        )
    return Problem.from_file(problem)
