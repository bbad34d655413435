"""The stored form of a dataset: its manifest, writer and reader."""
