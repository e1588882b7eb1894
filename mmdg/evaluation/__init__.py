"""Scores for each test domain."""
