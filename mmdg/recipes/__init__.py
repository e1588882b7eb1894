"""Recipes: from a detector, its domains and a budget to a method's config."""

from .base import RECIPES, Branch, Budget, DetectorSpec, Domains, Recipe, register_recipe
from .baselines import aldi, soft_teacher
from .configs import apply_recipe, insert_step, make_recipe
from .methods import adapt, generalize, source
from .papers import REVISED_MVDC, REVISED_SCG, adaptive_teacher, mad, mad_revised, sgat
from .source_free import source_free

__all__ = [
    "RECIPES",
    "REVISED_MVDC",
    "REVISED_SCG",
    "Branch",
    "Budget",
    "DetectorSpec",
    "Domains",
    "Recipe",
    "adapt",
    "adaptive_teacher",
    "aldi",
    "apply_recipe",
    "generalize",
    "insert_step",
    "mad",
    "mad_revised",
    "make_recipe",
    "register_recipe",
    "sgat",
    "soft_teacher",
    "source",
    "source_free",
]
