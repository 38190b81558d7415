"""What a sensor does to its readings, estimated from the frame itself."""
