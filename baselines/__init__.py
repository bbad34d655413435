"""The reference models. Each is an ordinary model file, loaded by its path."""
