"""From a model or its predictions to scores, results and ranks."""
