"""Generated data sets in the layouts of real ones, for the demo, the tests and the GPU check."""

from .cityscapes import write_street_scenes
from .voc import write_voc_tree

__all__ = ["write_street_scenes", "write_voc_tree"]
