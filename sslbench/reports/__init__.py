"""Pages and figures about datasets and results."""
