"""From the loose lines of a CAD drawing to a model: rings, then parts, then learning."""
