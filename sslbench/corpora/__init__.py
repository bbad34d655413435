"""Real recordings and measured rooms: their labels, cutting and checks."""
