"""Receivers, rooms and their impulse responses."""
