"""Flat parts seen at a slant: on a calibrated plane, in millimetres, or with no calibration."""
