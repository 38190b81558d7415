import numpy as np
import pytest

from edgel.errors import EdgelError
from edgel.evaluation.detections import judge, precision_recall

A, B, FAR = (0, 0, 10, 10), (20, 0, 10, 10), (50, 50, 10, 10)


def test_a_worked_example():
    curve = precision_recall([judge([A, A, FAR, B], [0.9, 0.8, 0.7, 0.6], [A, B]), judge([], [], [])])
    assert curve.precision == pytest.approx([1, 1 / 2, 1 / 3, 1 / 2])
    assert curve.equal_error_recall == 0.5
    assert curve.average_precision == pytest.approx((51 + 50 / 2) / 101)
    assert curve.at(0.7) == (0.5, 1.0)


def test_a_detection_in_an_ignore_region_counts_neither_way():
    assert judge([FAR, A], [0.9, 0.8], [A], ignore=[(40, 40, 50, 50)]).hit.tolist() == [True]


def test_finding_nothing_scores_nothing():
    curve = precision_recall([judge([], [], [A])])
    assert (curve.average_precision, curve.equal_error_recall, curve.at(0)) == (0, 0, (0, 0))


@pytest.mark.parametrize("iou", [0.5, 0.75])
def test_ap_agrees_with_the_coco_evaluator(iou):
    coco = pytest.importorskip("faster_coco_eval")
    rng, labels, results, judged = np.random.default_rng(0), [], [], []
    for image in range(1, 21):
        boxes = np.hstack([rng.uniform(0, 80, (5, 2)), rng.uniform(15, 50, (5, 2))])
        found, scores = boxes[rng.integers(5, size=9)] + rng.normal(0, 2.5, (9, 4)), rng.random(9)
        judged.append(judge(found, scores, boxes[1:], boxes[:1], iou))
        same = {"image_id": image, "category_id": 1}
        for index, box in enumerate(boxes.tolist()):
            labels.append(
                {**same, "id": len(labels) + 1, "bbox": box, "area": 99, "iscrowd": int(index == 0)}
            )
        results += [
            {**same, "bbox": b, "score": s} for b, s in zip(found.tolist(), scores.tolist(), strict=True)
        ]
    images = [{"id": image, "width": 200, "height": 200} for image in range(1, 21)]
    truth = coco.COCO({"images": images, "annotations": labels, "categories": [{"id": 1, "name": "thing"}]})
    peer = coco.COCOeval_faster(truth, truth.loadRes(results), "bbox")
    peer.evaluate()
    peer.accumulate()
    expected = peer.eval["precision"][round((iou - 0.5) / 0.05), :, 0, 0, -1].mean()
    assert 0.05 < expected < 0.95
    assert precision_recall(judged).average_precision == pytest.approx(expected)


@pytest.mark.parametrize(
    "arguments",
    [([A], [], [A]), ([(0, 0, 1)], [1], [A]), ([A], [1], [(np.nan, 0, 1, 1)]), ([A], [1], [A], [], 0)],
)
def test_bad_input_is_refused(arguments):
    with pytest.raises(EdgelError):
        judge(*arguments)
