"""Conventions and plumbing that every part shares."""
