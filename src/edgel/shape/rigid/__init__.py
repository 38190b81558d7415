"""A rigid part from one picture: tight mixtures, searched over every pose and fitted to sub-pixel edgels."""
