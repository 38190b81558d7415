"""The surfaces between the jumps, and the objects that they form."""
