"""Prototypes and the density network against one mixture, on walkers that the model has not seen."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import special
from skimage import color
from skimage import data as photographs

import edgel
from benchmarks.harness import DATA, FIGURES, table
from edgel.draw.plots import save_figure
from edgel.evaluation.detections import Judged, judge, precision_recall
from edgel.samples.walkers import walker
from edgel.shape.sobel import PhotoEdgels

Mask = NDArray[np.bool_]

MODELS: dict[str, dict[str, Any]] = {
    "one mixture": {},
    "4 prototypes": {"prototypes": 4},
    'prototypes="auto"': {"prototypes": "auto"},
    "density network, 1 dimension": {"latent": 1},
}
EXAMPLES_EACH, SCENES, WALKERS_A_SCENE, LIKELIHOOD_FRAMES = 5, 8, 3, 12
BACKGROUNDS = ("astronaut", "brick", "camera", "chelsea", "coffee", "coins", "grass", "gravel")
MARGIN, TUNED_ON = 20, 3


def walks() -> dict[str, list[Mask]]:
    """Each person's silhouettes, all facing right, with a margin."""
    people: dict[str, list[Mask]] = {}
    with np.load(DATA / "shape" / "weizmann_walk" / "walk_silhouettes.npz") as file:
        for key in (key for key in file if key.startswith("original")):
            frames = [frame for frame in file[key] if frame.any() and not frame[:, [0, -1]].any()]
            rightwards = np.argwhere(frames[-1])[:, 1].mean() > np.argwhere(frames[0])[:, 1].mean()
            cut = [np.pad(_tight(frame if rightwards else frame[:, ::-1]), MARGIN) for frame in frames]
            people.setdefault(key.split("__")[1].split("_")[0], []).extend(cut)
    return people


def _tight(frame: Mask) -> Mask:
    from scipy import ndimage

    pieces, _ = ndimage.label(frame)
    whole = frame & (np.bincount(pieces.ravel()) >= 10)[pieces]
    return whole[ndimage.find_objects(whole.astype(int))[0]]


def box(mask: Mask) -> tuple[int, int, int, int]:
    return MARGIN, MARGIN, mask.shape[1] - 2 * MARGIN, mask.shape[0] - 2 * MARGIN


def cluttered(frames: list[Mask], seed: int) -> Iterator[tuple[NDArray, list[tuple[int, int, int, int]]]]:
    """Photographs with walkers pasted in, each cut from another photograph, so that parts of them vanish."""
    rng = np.random.default_rng(seed)
    greys = [getattr(photographs, name)() for name in BACKGROUNDS]
    greys = [255 * color.rgb2gray(grey) if grey.ndim == 3 else grey.astype(float) for grey in greys]
    for index in range(SCENES):
        image, boxes = greys[index % len(greys)][:288, :384].copy(), []
        for slot in range(WALKERS_A_SCENE):
            mask = _tight(frames[rng.integers(len(frames))])
            width, height = np.rint(np.array(mask.shape[::-1]) * rng.uniform(1, 1.8)).astype(int).tolist()
            cover = np.array(
                Image.fromarray(mask.astype(np.float32)).resize((width, height), Image.Resampling.BILINEAR)
            )
            x, y = slot * 128 + int(rng.integers(max(128 - width, 1))), int(rng.integers(288 - height))
            patch = image[y : y + height, x : x + width]
            cloth = greys[rng.integers(len(greys))][-height:, -width:]
            tone = patch.mean() + rng.choice([-1, 1]) * rng.uniform(10, 50)
            patch += cover * (tone + 0.5 * (cloth - cloth.mean()) - patch)
            boxes.append((x, y, width, height))
        yield image + rng.normal(0, 3, image.shape), boxes


def log_likelihood(model: edgel.Model, mask: Mask) -> float:
    """Nats an edgel, in the image's own pixels, with the model placed by its best fit.

    The mixtures are equally likely beforehand, so a model pays for having more of them.
    """
    source = PhotoEdgels(mask)
    match, edgels = model.find(source, min_score=0, limit=1)[0], source.edgels()
    family, densities = model.matcher.family, []  # type: ignore[union-attr]
    for mixture, aspect in zip(model.mixtures, family.aspect, strict=True):
        # A mixture is in its own proportions already, which the match's aspect includes.
        linear = match.matrix[:, :2] / np.exp(aspect * np.array([0.5, -0.5]))
        x, y = np.linalg.solve(linear, np.stack([edgels.x - match.x, edgels.y - match.y]))
        across, down = linear.T @ np.stack([np.cos(edgels.angle), np.sin(edgels.angle)])
        moved = replace(edgels, x=x, y=y, angle=np.arctan2(down, across))
        # Areas shrink by the determinant, and angles grow by it over this squared length.
        densities.append(np.sum(mixture.log_density(moved) - np.log(across**2 + down**2)))
    return float(special.logsumexp(densities) - np.log(len(densities))) / len(edgels)


def leave_one_out(people: dict[str, list[Mask]], person: str) -> dict[str, tuple[float, list[Judged], float]]:
    """For each model: the likelihood, the judged scenes, and how its latent variable follows the stride."""
    seed = list(people).index(person)
    rng, own = np.random.default_rng(seed), people[person]
    others = (frames for name, frames in people.items() if name != person)
    examples = [frames[i] for frames in others for i in rng.choice(len(frames), EXAMPLES_EACH, replace=False)]
    scenes = [(PhotoEdgels(image), boxes) for image, boxes in cluttered(own, seed)]
    results = {}
    for name, options in MODELS.items():
        model = edgel.learn(examples, [box(mask) for mask in examples], threads=1, **options)
        found = [(model.find(source, min_score=0, limit=50, threads=1), boxes) for source, boxes in scenes]
        likelihood = np.mean([log_likelihood(model, mask) for mask in own[: 2 * LIKELIHOOD_FRAMES : 2]])
        following = np.nan
        if "latent" in options:
            latent = [model.find(mask, min_score=0, limit=1).latent[0, 0] for mask in own[:30]]
            following = abs(np.corrcoef(latent, [box(mask)[2] for mask in own[:30]])[0, 1])
        results[name] = float(likelihood), [judge(m.box, m.score, boxes) for m, boxes in found], following
    return results


def draw_gait() -> None:
    """The latent variable through a walk. It is generated: no picture of the data may be kept."""
    from matplotlib.figure import Figure

    examples = [walker(phase, seed) for seed, phase in enumerate(np.linspace(0, 4, 40))]
    model = edgel.learn([mask for mask, _ in examples], [box for _, box in examples], latent=1)
    phases = np.linspace(0, 2, 61)
    walk = [walker(phase, seed=99) for phase in phases]
    figure = Figure((7, 3), layout="constrained")
    axes = figure.subplots()
    axes.plot(phases, [model.find(mask, min_score=0, limit=1).latent[0, 0] for mask, _ in walk], "o-", ms=3)
    axes.set(xlabel="gait cycles", ylabel="latent variable (blue)")
    stride = axes.twinx()
    stride.plot(phases, [box[2] for _, box in walk], color="grey", linestyle="--")
    stride.set(ylabel="width of the walker, px (grey)")
    save_figure(FIGURES / "gait.png", figure)


def real() -> str:
    people = walks()
    folds = [leave_one_out(people, person) for person in people]
    single, rows = [fold["one mixture"] for fold in folds], []
    for name in MODELS:
        own = [fold[name] for fold in folds]
        wins = sum(ours[0] > theirs[0] for ours, theirs in zip(own, single, strict=True))
        precisions = [precision_recall(fold[1]).average_precision for fold in own]
        means = np.mean(precisions), np.mean(precisions[TUNED_ON:])
        better = "" if name == "one mixture" else f"{wins} of {len(own)}"
        rows.append((name, float(np.mean([fold[0] for fold in own])), better, *map(float, means)))
    following = np.mean([fold["density network, 1 dimension"][2] for fold in folds])
    draw_gait()
    return f"""### Shapes with joints

Weizmann walkers, leaving out one of {len(people)} people at a time. Each model learns from
{EXAMPLES_EACH} silhouettes of every other person. The likelihood is of the held-out silhouettes' edgels, in
nats an edgel. For AP (IoU 0.5, mean over the people), {SCENES * WALKERS_A_SCENE} silhouettes of each are cut
from a texture of low contrast and pasted into photographs. The target is to beat one mixture on both. The
settings were chosen on the first three people, so the last column leaves them out.

{table(("Model", "Log likelihood", "People for whom that is higher", "AP", "AP, last six"), rows)}

On the held-out walks, the latent variable correlates with the width of the stride at {following:.2f}. The
plot shows it on a generated walker. A silhouette repeats with each step, so twice a cycle.

![The latent variable rises and falls with the stride](images/gait.png)
"""
