"""Recipes: from a detector, its domains and a budget to a method's config."""

from .base import RECIPES, Branch, Budget, DetectorSpec, Domains, Recipe, make_recipe, register_recipe
from .baselines import aldi, soft_teacher
from .configs import apply_recipe, insert_step
from .methods import adapt, generalize, source
from .papers import adaptive_teacher, mad, sgat

__all__ = [
    "RECIPES",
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
    "make_recipe",
    "register_recipe",
    "sgat",
    "soft_teacher",
    "source",
]
