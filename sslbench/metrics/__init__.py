"""Scores as pure functions on arrays, reference first."""
