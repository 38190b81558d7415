"""A kind of object from several examples: broad mixtures, scored as evidence against the background."""
