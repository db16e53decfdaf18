"""What a recipe hands back."""

from dataclasses import dataclass, field
from typing import Any

from fmpde._physics.ansatz import Ansatz
from fmpde._physics.block import Weights
from fmpde.models._registry import Blueprint


@dataclass(frozen=True)
class Outcome:
    status: str
    ansatz: Ansatz
    blueprint: Blueprint
    static: Any
    """The model without its weights."""
    best: Weights
    choices: dict[str, Any]
    last: Weights | None = None
    standard_errors: dict[str, float | None] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
