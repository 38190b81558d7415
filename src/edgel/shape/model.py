"""A learned shape, and the search for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgel.atomic import PathLike
from edgel.edgels import Window
from edgel.errors import EdgelError
from edgel.limits import MAX_SCALE_RATIO, MAX_SIDE
from edgel.shape import store
from edgel.shape.checks import LARGEST, check_array, check_number
from edgel.shape.competition import compete
from edgel.shape.deformable.matcher import DeformableMatcher
from edgel.shape.examples import Aligned, Box
from edgel.shape.inspection.inspect import inspect
from edgel.shape.inspection.reference import Reference
from edgel.shape.inspection.report import Report
from edgel.shape.inspection.sieve import Sieve
from edgel.shape.matches import Match, Matches, place
from edgel.shape.mixture import Mixture
from edgel.shape.perspective.homography import Matrix, Points, transform
from edgel.shape.perspective.plane import WorldPlane, as_points, check_plane
from edgel.shape.perspective.tilt import find_tilted
from edgel.shape.perspective.viewpoint import Viewpoint
from edgel.shape.rigid.matcher import RigidMatcher
from edgel.shape.search import POLARITIES, Matcher, Range, Search
from edgel.shape.sources import as_source
from edgel.threads import thread_count

MAX_MIXTURES = 256
# Degrees. Beyond this a part is squeezed to under half its width, and the views to search multiply.
MAX_TILT = 60.0
# On a plane, a kind is sought this many times smaller and larger than its examples.
KIND_SIZE_MARGIN = 1.25


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A shape, from :func:`edgel.learn` or :func:`edgel.load_model`.

    Attributes:
        mixtures: Where its edgels lie: one mixture for each prototype.
        matcher: The scoring weights.
        box: The example's box, in example pixels. For several examples, their mean box, at (0, 0).
        origin: The point that matches report, in example pixels.
        angles: The range searched by default.
        min_score: The score from which a match is believed.
        mirror: Whether mirror images are searched for too.
        examples: The examples as they were aligned, and how well each fits.
        pixels_per_mm: For a model from a drawing or on a plane, the resolution of its own pixels. They show
            the part from straight above, and ``box`` and ``origin`` are then in them.
        size: For such a model, the outline's width and height in millimetres.
        from_example: For such a model, (3, 3) from the example's or the drawing's coordinates to its own.
        example_box: For a part that was learned on a plane, its box in the camera's picture.
        reference: For a rigid part, all its examples' edges, which :meth:`inspect` compares with.
    """

    mixtures: tuple[Mixture, ...]
    matcher: RigidMatcher | DeformableMatcher
    box: Box
    origin: tuple[float, float]
    angles: Range
    min_score: float
    mirror: bool
    examples: tuple[Aligned, ...]
    pixels_per_mm: float | None = None
    size: tuple[float, float] | None = None
    from_example: Matrix | None = None
    example_box: Box | None = None
    reference: Reference | None = None

    def __post_init__(self) -> None:
        check_number("the number of mixtures", len(self.mixtures), 1, MAX_MIXTURES)
        for value in (*self.box[:2], *self.origin):
            check_number("a coordinate of the box or origin", value, -MAX_SIDE, MAX_SIDE)
        for value in self.box[2:]:
            check_number("a side of the box", value, 1, MAX_SIDE)
        check_number("min_score", self.min_score, 0, 1)
        _angles(self.angles)
        self.matcher.check(self.mixtures)
        if self.pixels_per_mm is not None:
            check_number("pixels_per_mm", self.pixels_per_mm, 1 / LARGEST, LARGEST)
        for value in self.size or ():
            check_number("a side of the size", value, 0, LARGEST)
        if self.from_example is not None:
            check_array(self, "from_example", float, (3, 3))
            if np.linalg.det(self.from_example) == 0:
                raise EdgelError("from_example must have an inverse")
        for value in self.example_box or ():
            check_number("a number of the example's box", value, -MAX_SIDE, MAX_SIDE)

    def __repr__(self) -> str:
        size = (
            "{:.0f}x{:.0f} px".format(*self.box[2:])
            if self.size is None
            else "{:.1f}x{:.1f} mm".format(*self.size)
        )
        return f"Model({size}, from {len(self.examples)} examples)"

    def find(
        self,
        image: Any,
        scales: Range | None = None,
        angles: Range | None = None,
        min_score: float | None = None,
        limit: int | None = None,
        *,
        region: Box | None = None,
        polarity: str = "ignore",
        exact: bool = False,
        tilt: float = 0.0,
        plane: WorldPlane | None = None,
        threads: int | None = None,
    ) -> Matches:
        """Find the shape.

        Args:
            image: A photograph, (H, W) or (H, W, 3) of any number type, or a ``DepthImage``.
            scales: ``(low, high)``. By default 0.8 to 1.25 from one example; from several, every scale at
                which the shape can be resolved and fits. On a plane, 1. A model in millimetres that has no
                plane needs them, as pixels to a millimetre.
            angles: ``(low, high)`` in degrees. By default every angle from one example; from several,
                their spread. On a plane they run from its x axis towards its y axis.
            min_score: By default, only what is believed to be there. 0 gives the ranked candidates.
            limit: The most matches to return.
            region: A box ``(x, y, w, h)`` in which the shape's centre must lie.
            polarity: ``keep``: each edge is lighter on the same side as in the example. ``reverse``: that,
                or all the other way round. ``ignore``: each edge may be either way round.
            exact: The part is never covered, and nothing on it may differ. For rigid parts.
            tilt: The largest slant, in degrees, at which a flat, rigid part is seen. It needs no calibration.
            plane: The plane that the shape lies on, for a model in millimetres. Matches then have ``world``.
            threads: By default, the CPUs that the process may use.

        Returns:
            The matches, best first. Often none.
        """
        source = as_source(image, thread_count(threads))
        options = scales, angles, min_score, limit, region, polarity, threads, exact, tilt, plane
        view = self.viewpoint(source.size, self.plan(source.size, *options))
        source, search = view.source(source), view.search
        if search.tilt and isinstance(self.matcher, RigidMatcher):
            slanted = find_tilted(self.matcher, self.mixtures[0], source, search, self.box, self.origin)
            if exact:
                slanted = slanted[self.sieve.passed(source, slanted, limit)]
            return view.in_users_terms(slanted).best(limit)
        matcher: Matcher = self.matcher
        peaks = matcher.vote(self.mixtures, source, search)
        fits = view.wanted(matcher.refine(self.mixtures, source, peaks, search))
        if exact:
            fits = fits[self.sieve.passed(source, place(fits, self.box, self.origin), limit)]
        return view.matches(fits).best(limit)

    def inspect(self, image: Any, match: Match, tolerance: float | str | None = None) -> Report:
        """List where a rigid part differs from its examples: a chip, a burr, a missing or an extra hole.

        Args:
            image: The one in which the match was found.
            match: One of this model's matches.
            tolerance: How far an edge may stray: ``"2px"``, ``"0.3mm"``, or a number, which is millimetres
                for a match on a plane and else pixels. By default it is estimated from the picture's noise,
                the rest of this part's edges and the spread among the examples.
        """
        source = as_source(image)
        return inspect(
            self.reference, self.box, self.example_points, self.pixels_per_mm, source, match, tolerance
        )

    def plan(
        self,
        size: tuple[int, int] | None,
        scales: Range | None = None,
        angles: Range | None = None,
        min_score: float | None = None,
        limit: int | None = None,
        region: Box | None = None,
        polarity: str = "ignore",
        threads: int | None = None,
        exact: bool = False,
        tilt: float = 0.0,
        plane: WorldPlane | None = None,
    ) -> Search:
        """The search that :meth:`find` makes in an image of this width and height. None only checks it."""
        if polarity not in POLARITIES:
            raise EdgelError(f"polarity must be one of {', '.join(POLARITIES)}, not {polarity!r}")
        _check_limit(limit)
        if exact and not isinstance(self.matcher, RigidMatcher):
            raise EdgelError("exact is for a rigid part, but this is a model of a kind, which varies")
        self._check_slant(size, tilt, plane)
        min_score = self.min_score if min_score is None else min_score
        check_number("min_score", min_score, 0, 1)
        if angles is None and plane is not None and not plane.y_up:
            angles = -self.angles[1], -self.angles[0]
        return Search(
            scales=self._default_scales(size or (1, 1), plane) if scales is None else _scales(scales),
            angles=_angles(self.angles if angles is None else angles),
            region=None if region is None else _window(region),
            polarity=polarity,
            min_score=float(min_score),
            limit=limit,
            threads=thread_count(threads),
            exact=bool(exact),
            open_scales=scales is None and plane is None,
            plane=plane,
            tilt=float(tilt),
        )

    def viewpoint(self, size: tuple[int, int], search: Search) -> Viewpoint:
        """What turns a planned search, and images of this size, into the matcher's terms and back."""
        metric = self.pixels_per_mm, self.from_example, self.example_box
        return Viewpoint(self.box, self.origin, *metric, size, search)

    @cached_property
    def sieve(self) -> Sieve:
        """What inspects a rigid part's matches for ``exact``."""
        assert isinstance(self.matcher, RigidMatcher)
        return Sieve.of(self.matcher, self.reference, self.box)

    def example_points(self, points: ArrayLike) -> Points:
        """(..., 2) points of the model's own pixels in the example's, from which a match's maps start."""
        points = as_points("points", points)
        return points if self.from_example is None else transform(np.linalg.inv(self.from_example), points)

    def save(self, path: PathLike) -> None:
        """Write the model to a file, whole or not at all."""
        store.write(path, self)

    def _check_slant(self, size: tuple[int, int] | None, tilt: Any, plane: WorldPlane | None) -> None:
        if not isinstance(tilt, Real) or not 0 <= float(tilt) <= MAX_TILT:
            raise EdgelError(f"tilt must be from 0 to {MAX_TILT:g} degrees, not {tilt!r}")
        if tilt and not isinstance(self.matcher, RigidMatcher):
            raise EdgelError("tilt is for a flat, rigid part, but this is a model of a kind, which varies")
        if plane is None:
            return
        check_plane(plane, size)
        if tilt:
            raise EdgelError("give tilt or a plane, not both: a plane already says how the part is slanted")
        if self.pixels_per_mm is None:
            raise EdgelError(
                "this model has no size in millimetres: learn it with a plane, or from a drawing"
            )

    def _default_scales(self, size: tuple[int, int], plane: WorldPlane | None) -> Range:
        if self.pixels_per_mm is None:
            return self.matcher.default_scales(size)
        if plane is None:
            raise EdgelError("this model is in millimetres: give a plane, or scales in pixels per millimetre")
        if isinstance(self.matcher, RigidMatcher):
            return 1.0, 1.0
        # Things of a kind differ in size, even in millimetres.
        sizes = [example.scale for example in self.examples] or [1.0]
        return min(sizes) / KIND_SIZE_MARGIN, max(sizes) * KIND_SIZE_MARGIN


def load_model(path: PathLike) -> Model:
    """Read a model that :meth:`Model.save` wrote, checking all of it."""
    return store.read(path, Model)


def find_all(models: Sequence[Model], image: Any, *, limit: int | None = None, **options: Any) -> Matches:
    """Find several shapes, extracting the image's edgels once. ``match.model`` is an index into ``models``.

    Models compete for a place, and the one that explains most of it wins. The options are those of
    :meth:`Model.find`.
    """
    if not models:
        raise EdgelError("there are no models to search for")
    source = as_source(image, thread_count(options.get("threads")))
    _check_limit(limit)
    # The best match of one model may lose its place, so the limit comes last.
    found = [model.find(source, **options) for model in models]
    matches = Matches.join([replace(each, model=each.model + i) for i, each in enumerate(found)])
    rigid = [isinstance(model.matcher, RigidMatcher) for model in models]

    def likeness(some: Matches) -> NDArray[np.float64]:
        model = models[some.model[0]]
        assert isinstance(model.matcher, DeformableMatcher)
        return model.matcher.likeness(model.mixtures, source, some)

    return compete(matches, rigid, source, likeness).best(limit)


def _check_limit(limit: Any) -> None:
    if limit is not None and (not isinstance(limit, Integral) or limit < 0):
        raise EdgelError(f"limit must be a whole number from 0 up, not {limit!r}")


def _numbers(name: str, values: Any, form: tuple[str, ...]) -> list[float]:
    try:
        numbers = [float(value) for value in values]
    except (TypeError, ValueError):
        numbers = []
    if len(numbers) != len(form) or not np.isfinite(numbers).all():
        raise EdgelError(f"{name} must be the numbers ({', '.join(form)}), not {values!r}")
    return numbers


def _scales(scales: Any) -> Range:
    low, high = _numbers("scales", scales, ("low", "high"))
    if not 0 < low <= high:
        raise EdgelError(f"scales must be positive and run from low to high, not ({low:g}, {high:g})")
    if high > low * MAX_SCALE_RATIO:
        raise EdgelError(f"scales ({low:g}, {high:g}) span over the limit of {MAX_SCALE_RATIO:g} times")
    return low, high


def _angles(angles: Any) -> Range:
    low, high = _numbers("angles", angles, ("low", "high"))
    if low > high:
        raise EdgelError(f"angles must run from low to high, such as (-10, 10), not ({low:g}, {high:g})")
    start = (low + 180) % 360 - 180
    return start, start + min(high - low, 360)


def _window(region: Any) -> Window:
    x, y, width, height = _numbers("region", region, ("x", "y", "w", "h"))
    if width <= 0 or height <= 0:
        raise EdgelError(f"a region needs a positive width and height, not {width:g} and {height:g}")
    return x - 0.5, y - 0.5, x + width - 0.5, y + height - 0.5
