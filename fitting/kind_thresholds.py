"""Fit the constants from which a kind gets its threshold, in ``edgel.shape.deformable``.

python -m fitting.kind_thresholds

It reads the classic sets and the tasks that constants may be chosen on, and takes some minutes.
"""

from collections.abc import Iterator
from unittest import mock

import numpy as np

import edgel
from benchmarks.kinds import curve, detector, learned
from benchmarks.kinds_data import CHOSEN_ON, FOLDERS, MIRRORED, Draw, draw, field_draws, photos
from edgel.shape.deformable import calibration, mining, validation
from edgel.shape.deformable.background import clutter_scenes
from edgel.shape.deformable.score import to_evidence, to_score

# The benchmark reports other draws of the classic sets than these.
SEEDS = (10, 11)
TRIED = {
    "EXAMPLE_WIDTH": (0.07, 0.1, 0.14, 0.2),
    "FALSE_WIDTH": (0.05, 0.09, 0.13, 0.18),
    "USUAL_SHARE": (0, 0.2, 0.4, 0.8),
    "USUAL_EXCESS": (1.6, 2.1, 2.6, 3.1),
    "LEAST_EXCESS": (0, 0.8, 1.3, 1.8),
}


def alignment_gain() -> float:
    """``mining.ALIGNMENT_GAIN``: the evidence that boxes at random get when each is left out."""
    rng, evidence = np.random.default_rng(0), []
    for folder in FOLDERS.values():
        pictures = photos(folder)[:10]
        rooms = [np.array(photo.image.shape[1::-1]) for photo in pictures]
        boxes = [(*rng.random(2) * (room - room.min() / 3), *[room.min() / 3] * 2) for room in rooms]
        with (
            mock.patch.object(mining, "ALIGNMENT_GAIN", 0.0),
            # Or most would have no peak to fit.
            mock.patch.multiple(calibration, VOTE=0.0, LOWEST_VOTE=0.5),
            mock.patch.object(validation, "learn_cues", wraps=validation.learn_cues) as cues,
        ):
            edgel.learn([photo.source for photo in pictures], boxes, threads=1)
        found = cues.call_args.args[0].evidence
        evidence += [*found, *np.zeros(len(boxes) - len(found))]
    return float(np.median(evidence))


def chance_peaks() -> Iterator[tuple[float, float]]:
    """For models of crops: the mean best peak in generated clutter, and what one real picture in ten has."""
    for kind, seed in ((kind, seed) for kind in ("cars", *FOLDERS) for seed in SEEDS):
        case = draw(kind, 10, seed)
        corners = [np.maximum(np.append(box[:2], box[:2] + box[2:]), 0).astype(int) for box in case.boxes]
        crops = [
            p.image[y:bottom, x:right]
            for p, (x, y, right, bottom) in zip(case.examples, corners, strict=True)
        ]
        model = edgel.learn(crops, mirror=kind in MIRRORED, threads=1)
        clutter, real = (
            [
                to_evidence(model.find(each.source, min_score=0, threads=1).score.max(initial=0))
                for each in some
            ]
            for some in (clutter_scenes(), draw(kind if kind != "cars" else "logo", 10, 0).negatives)
        )
        yield float(np.mean(clutter)), float(np.quantile(real, 0.9))


def decisions(cases: list[Draw]) -> dict[str, list[float]]:
    """For each value tried of each constant: the mean F at a model's own threshold, over that at the best."""
    tasks = []
    for case in cases:
        with mock.patch.object(validation, "best_threshold", wraps=calibration.best_threshold) as chosen:
            model = learned(case)
        if chosen.called:
            tasks.append((chosen.call_args.args, curve(case, detector(model, case))))
    best = sum(result.f_at(result.best_threshold or 0) for _, result in tasks)

    def share(name: str, value: float) -> float:
        with mock.patch.object(calibration, name, value):
            return sum(r.f_at(float(to_score(calibration.best_threshold(*own)))) for own, r in tasks) / best

    return {name: [share(name, value) for value in values] for name, values in TRIED.items()}


def main() -> None:
    print(f"ALIGNMENT_GAIN = {alignment_gain():.1f}")
    clutter, real = np.transpose(list(chance_peaks()))
    slope = np.polyfit(clutter, real, 1)[0]
    print(f"REAL_PEAK, CLUTTER_PEAK, FOLLOWED = {real.mean():.2f}, {clutter.mean():.2f}, {slope:.1f}")
    cases = [case for name in CHOSEN_ON for case in field_draws(name)[:2]]
    for name, shares in decisions(
        cases + [draw(kind, 10, seed) for kind in FOLDERS for seed in SEEDS]
    ).items():
        print(
            name,
            *(f"{value}: {share:.3f}" for value, share in zip(TRIED[name], shares, strict=True)),
            sep="  ",
        )


if __name__ == "__main__":
    main()
