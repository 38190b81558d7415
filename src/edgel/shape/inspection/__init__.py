"""Inspection: where a rigid part differs from its good examples."""
