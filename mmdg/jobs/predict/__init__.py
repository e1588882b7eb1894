"""The parts of ``mmdg predict``."""
