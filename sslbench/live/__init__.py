"""Direction over time, from a file or a sound card."""
