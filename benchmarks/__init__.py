"""Speed and memory. `python -m benchmarks` runs all topics, or those that it is given."""
