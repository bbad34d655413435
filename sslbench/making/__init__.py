"""From a recipe to clips and shards."""
