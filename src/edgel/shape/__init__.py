"""Shapes learned as mixtures of oriented edgels, then found and tracked."""
