"""From a recipe to scenes, and from a scene to a clip."""
