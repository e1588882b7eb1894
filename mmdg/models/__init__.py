"""Detector wrappers and the parts that they are built from."""
