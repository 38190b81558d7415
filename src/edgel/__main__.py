"""``python -m edgel``."""

from edgel.cli import main

main()
