"""Image-to-image translation: CycleGAN's training, and the use of a trained generator."""

from .cyclegan import CycleGAN
from .light_generator import LightGenerator
from .loading import load_generator
from .patch_discriminator import PatchDiscriminator
from .resnet_generator import ResnetGenerator
from .restyling import restyle
from .transform import Translate

__all__ = [
    "CycleGAN",
    "LightGenerator",
    "PatchDiscriminator",
    "ResnetGenerator",
    "Translate",
    "load_generator",
    "restyle",
]
