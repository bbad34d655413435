"""Dry sounds: synthetic generators and the user's own files."""
