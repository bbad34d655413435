"""The one trainer behind every learned baseline."""
