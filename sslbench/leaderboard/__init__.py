"""Entries, their checks and the static site."""
