"""Codecs, one module for each format. They take and give arrays and keys, and know nothing of options."""
