"""The parts of ``mmdg pick``."""
