"""Recipes: from a detector, its domains and a budget to a method's config."""

from .base import RECIPES, Branch, Budget, DetectorSpec, Domains, Recipe, register_recipe
from .baselines import aldi, soft_teacher
from .configs import apply_recipe, insert_step, make_recipe
from .methods import adapt, generalize, source
from .papers import adaptive_teacher, mad, sgat
from .source_free import source_free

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
    "source_free",
]
