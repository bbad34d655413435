"""One file for each way of labelling a folder. Each has a ``read`` that yields its recordings."""
