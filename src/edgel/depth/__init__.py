"""Where surfaces end in a depth image, and what follows from that."""
