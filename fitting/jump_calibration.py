"""Fit ``ALONE`` and ``MOVED`` in ``edgel.depth.jumps.calibration``: which marks are in the right place.

python -m fitting.jump_calibration
"""

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.depth_data import CHOSEN_ON, MATCHERS, Labelled, mosd, stereo
from edgel import find_jumps
from edgel.depth.jumps.calibration import features
from edgel.depth.scoring import Truth
from edgel.samples.rooms import room
from edgel.samples.sensors import sense


def cases(frame: Labelled, colour: bool) -> tuple[np.ndarray, np.ndarray]:
    """The features of a frame's sure cuts that count either way, and which are right."""
    jumps = find_jumps(frame.depth, color=frame.color if colour else None)
    cuts, moved = jumps._cuts, jumps._moved
    if colour:
        table = features(cuts, moved.w, moved.sigma, jumps.color)
    else:
        table = features(cuts, jumps._readings.w, jumps._tolerance.sigma, None)
    near = np.concatenate([some.near[some.sure] for some in cuts])
    right, wrong = (verdict.take(near) for verdict in frame.verdicts())
    return table[right | wrong], right[right | wrong]


def fit(groups: dict[str, list[Labelled]], colour: bool) -> tuple[float, ...]:
    """Logistic regression, in which each group weighs the same."""
    parts = [
        [np.concatenate(column) for column in zip(*(cases(frame, colour) for frame in frames), strict=True)]
        for frames in groups.values()
    ]
    weights = np.concatenate([np.full(len(right), 1e4 / len(right)) for _, right in parts])
    model = LogisticRegression(C=10, fit_intercept=False, max_iter=1000)
    model.fit(*map(np.concatenate, zip(*parts, strict=True)), weights)
    for name, (table, right) in zip(groups, parts, strict=True):
        print(f"{model.predict_proba(table)[:, 1].mean():.2f} for {right.mean():.2f} right  {name}")
    return tuple(model.coef_[0].round(2).tolist())


def main() -> None:
    rooms = [room(seed) for seed in range(100, 103)]

    def sensed(**options: float) -> list[Labelled]:
        readings = [(sense(scene, "stereo", seed, **options), scene) for seed, scene in enumerate(rooms)]
        return [Labelled(r.depth, Truth(r.truth, r.ignore), scene.picture) for r, scene in readings]

    matchers = {name: stereo(name, CHOSEN_ON) for name in MATCHERS}
    others = {"mOSD": list(mosd("learn", 3)), "rooms": sensed() + sensed(shadows=12, holes=40)}
    print("ALONE =", fit(matchers | others, False))
    print("MOVED =", fit(matchers | {"fattened rooms": sensed(fatten=5, strength=0.3)}, True))


if __name__ == "__main__":
    main()
