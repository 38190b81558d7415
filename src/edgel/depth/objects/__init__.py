"""From surfaces to things that a robot can pick."""
