"""The parts of ``mmdg diagnose``."""
