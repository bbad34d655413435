"""Interaural cues, batched."""
