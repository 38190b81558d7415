"""Between the user's terms and a matcher's: the picture that is searched, and its fits as matches."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from edgel.edgels import EdgelSource, Window
from edgel.shape.examples import Box
from edgel.shape.matches import Matches, place
from edgel.shape.perspective.homography import (
    Map,
    Matrix,
    Points,
    affine,
    bounding_box,
    box_points,
    fit_homography,
    jacobian,
    magnification,
    transform,
)
from edgel.shape.perspective.plane import WorldPlane
from edgel.shape.perspective.rectification import Rectification, rectify
from edgel.shape.search import Fits, Search

# Points to a side of the grid over a box that gives its bounds, and the homography nearest to a lens.
GRID = 5
# A shape and the ground that its edges need lie within this share of its diagonal from its centre.
REACH = 0.7


@dataclass(frozen=True, eq=False)
class Viewpoint:
    """How one model is searched for in pictures of one size. With no plane, the picture is used as it is.

    Attributes:
        box, origin, pixels_per_mm, from_example, example_box: The model's.
        image_size: The camera's pictures' width and height.
        asked: The search in the user's terms.
    """

    box: Box
    origin: tuple[float, float]
    pixels_per_mm: float | None
    from_example: Matrix | None
    example_box: Box | None
    image_size: tuple[int, int]
    asked: Search

    @property
    def size(self) -> tuple[int, int]:
        """Width and height of the picture that is searched."""
        return self.image_size if self.rectification is None else self.rectification.size

    @cached_property
    def rectification(self) -> Rectification | None:
        """The picture that is searched, if there is a plane."""
        plane = self.asked.plane
        return None if plane is None else rectify(plane, self._area(plane))

    @cached_property
    def search(self) -> Search:
        """The search in that picture, and in the model's own pixels."""
        asked, view = self.asked, self.rectification
        search = replace(
            asked, scales=(asked.scales[0] * self._unit, asked.scales[1] * self._unit), plane=None
        )
        if view is None:
            return search
        low, high = asked.angles if view.plane.y_up else (-asked.angles[1], -asked.angles[0])
        start = (low + view.angle + 180) % 360 - 180
        search = replace(search, angles=(start, start + high - low))
        if asked.region is None:
            return search
        # The region's bounds hold more than the region, so the best there may not be wanted.
        return replace(search, region=self._bounds(asked.region, view), limit=None)

    def source(self, source: EdgelSource) -> EdgelSource:
        """The edgels of that picture, from the camera's."""
        view = self.rectification
        return source if view is None else view.warp.source(source, self.asked.threads)

    def wanted(self, fits: Fits) -> Fits:
        """The fits that score enough and lie in the region."""
        if self.rectification is None:
            return self.search.wanted(fits)
        x, y = self.rectification.to_image(np.stack([fits.x, fits.y], axis=-1)).T
        return fits[(fits.score >= self.asked.min_score) & self.asked.holds(x, y)]

    def matches(self, fits: Fits) -> Matches:
        """Fits in that picture as matches in the camera's, in the same order."""
        matches, view = place(fits, self.box, self.origin), self.rectification
        if view is not None:
            matches = _on_plane(matches, view, self.box, self.origin)
        return self.in_users_terms(matches)

    def in_users_terms(self, matches: Matches) -> Matches:
        """Matches of the model's own pixels, with the user's unit of scale and the example's coordinates."""
        if self._unit != 1:
            units = np.array([1, 1, 1, self._unit])
            covariance = matches.covariance / np.outer(units, units)
            matches = replace(matches, scale=matches.scale / self._unit, covariance=covariance)
        if self.from_example is None:
            return matches
        origin = transform(np.linalg.inv(self.from_example), np.array(self.origin))
        linear = matches.matrix[..., :2] @ jacobian(partial(transform, self.from_example), origin, 1e-3)
        offset = np.stack([matches.x, matches.y], axis=-1) - linear @ origin
        homography, box = matches.homography @ self.from_example, self.example_box
        return replace(
            matches,
            box=matches.box if box is None else bounding_box(transform(homography, box_points(box, 2))),
            matrix=affine(linear, offset)[:, :2],
            homography=homography,
            placement=matches.placement @ self.from_example,
        )

    @property
    def _unit(self) -> float:
        """The scale of the model's pixels in the searched picture, when the user's scale is 1."""
        return (self.rectification.pixels_per_mm if self.rectification else 1) / (self.pixels_per_mm or 1)

    def _area(self, plane: WorldPlane) -> Box:
        """The box of the camera's picture in which a shape that is centred in the region may lie."""
        reach = REACH * np.hypot(*self.box[2:]) * self.asked.scales[1] / (self.pixels_per_mm or 1)
        if self.asked.region is not None:
            centres = plane.to_world(self._samples(self.asked.region))
            pixels = plane.to_pixels(
                centres[:, None] + reach * np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)])
            )
            if np.isfinite(pixels).all():
                low, high = np.floor(pixels.min(axis=(0, 1))) - 1, np.ceil(pixels.max(axis=(0, 1))) + 1
                low, high = np.maximum(low, 0), np.minimum(high, self.image_size)
                return (*low.tolist(), *(high - low).tolist())
        return 0, 0, *self.image_size

    def _samples(self, region: Window) -> Points:
        """Pixels all over the part of a region that is in the camera's picture."""
        (left, top), (right, bottom) = np.clip(np.reshape(region, (2, 2)), -0.5, self.image_size)
        return box_points((left + 0.5, top + 0.5, right - left, bottom - top), 4 * GRID)

    def _bounds(self, region: Window, view: Rectification) -> Window:
        points = view.from_image(self._samples(region))
        if not np.isfinite(points).all():
            return -0.5, -0.5, *view.size
        (left, top), (right, bottom) = points.min(axis=0) - 1, points.max(axis=0) + 1
        return left, top, right, bottom


def _projected(flat: Matches, to_image: Map, box: Box, origin: tuple[float, float]) -> Matches:
    """Matches in a rectified picture as matches in the camera's.

    Args:
        to_image: Takes points there to the camera's pixels.
        box, origin: The model's.
    """
    position = np.stack([flat.x, flat.y], axis=-1)[:, None]
    here, linear = to_image(position)[:, 0], jacobian(to_image, position)[:, 0]
    axis = np.exp(-1j * np.radians(flat.angle))[:, None].view(float)
    along = (linear @ axis[..., None])[..., 0]
    change = np.tile(np.eye(4), (len(flat), 1, 1))
    change[:, :2, :2], change[:, 2, 2] = linear, magnification(linear) ** 2 / np.square(along).sum(axis=1)
    grid = np.broadcast_to(box_points(box, GRID), (len(flat), GRID**2, 2))
    seen = to_image(transform(flat.homography, grid))
    tangent = linear @ flat.matrix[..., :2]
    matrix = affine(tangent, here - tangent @ origin)
    # A corner of the box may lie where the lens model does not reach.
    seen = np.where(np.isfinite(seen), seen, transform(matrix, grid))
    return replace(
        flat,
        x=here[:, 0],
        y=here[:, 1],
        angle=np.degrees(np.arctan2(-along[:, 1], along[:, 0])),
        box=bounding_box(seen),
        matrix=matrix[:, :2],
        homography=fit_homography(grid, np.nan_to_num(seen)),
        covariance=change @ flat.covariance @ change.transpose(0, 2, 1),
        error=flat.error * magnification(linear),
        outline=to_image(flat.outline),
    )


def _on_plane(flat: Matches, view: Rectification, box: Box, origin: tuple[float, float]) -> Matches:
    sense = 1 if view.plane.y_up else -1
    position = transform(view.to_plane, np.stack([flat.x, flat.y], axis=-1))
    angle = 180 - (180 - sense * (flat.angle - view.angle)) % 360
    change = np.diag([1.0, 1.0, sense])
    change[:2, :2] = view.to_plane[:2, :2]
    covariance = change @ flat.covariance[:, :3, :3] @ change.T
    return replace(
        _projected(flat, view.to_image, box, origin),
        world=np.column_stack([position, angle]),
        world_covariance=covariance + view.plane.covariance_at(position, angle),
        placement=view.to_plane @ flat.homography,
        plane=view.plane,
    )
