"""What a model is told and must answer; loading one, and sliding it along audio."""
