from tests.cli.conftest import edgel, frame, many, model

__all__ = ["edgel", "frame", "many", "model"]
