"""Rooms, and the paths that sound takes in them."""
