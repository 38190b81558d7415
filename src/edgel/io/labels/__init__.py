"""Labelled images: COCO, Pascal VOC, YOLO, LabelMe, crops and masks."""

from edgel.io.labels.datasets import load_examples, read_categories, read_examples, read_labels
from edgel.io.labels.objects import LabelledImage, LabelledObject
from edgel.io.labels.outline import read_polygon

__all__ = [
    "LabelledImage",
    "LabelledObject",
    "load_examples",
    "read_categories",
    "read_examples",
    "read_labels",
    "read_polygon",
]
