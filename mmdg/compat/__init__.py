"""The only code that knows about versions of the stack."""

from .checkpoints import read_checkpoint

__all__ = ["read_checkpoint"]
