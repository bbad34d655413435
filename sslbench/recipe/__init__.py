"""Recipes: their schema, and loading them from TOML."""
