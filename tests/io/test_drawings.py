from itertools import pairwise

import ezdxf
import numpy as np
import pytest

import edgel
from edgel import EdgelError
from edgel.io import drawings
from edgel.io.drawings import learn_drawing
from edgel.io.formats import curves
from edgel.shape.drawing.rings import area
from edgel.shape.silhouette import silhouette

QUARTER = np.tan(np.pi / 8)
# 60 x 40, with the corner at (60, 40) rounded to a radius of 20.
PLATE = [(0, 0, 0), (60, 0, 0), (60, 20, QUARTER), (40, 40, 0), (0, 40, 0)]
PLATE_AREA = 60 * 40 - 400 + 100 * np.pi
SQUARE = [(0, 0), (10, 0), (10, 10), (0, 10)]


@pytest.fixture
def part_of(monkeypatch):
    """The part that a drawing gives, without the cost of learning it."""

    def read(path, **options):
        monkeypatch.setattr(drawings, "learn_outline", lambda part, *_: part)
        return learn_drawing(path, **options)

    return read


class Sheet:
    def __init__(self, folder):
        self.path, self.document = folder / "a.dxf", ezdxf.new(setup=["linetypes"], units=4)
        self.space = self.document.modelspace()

    def plate(self, **attributes):
        self.space.add_lwpolyline(PLATE, "xyb", close=True, dxfattribs=attributes)
        return self

    def saved(self):
        self.document.saveas(self.path)
        return self.path


@pytest.fixture
def sheet(tmp_path):
    return Sheet(tmp_path)


def svg(folder, body, root='width="200mm" height="100mm" viewBox="0 0 200 100"', prolog=""):
    spaces = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
    (folder / "a.svg").write_text(f"{prolog}<svg {spaces} {root}>{body}</svg>")
    return folder / "a.svg"


def centres(part):
    return sorted(((ring.min(0) + ring.max(0)) / 2).round(2).tolist() for ring in part.holes)


def test_a_part_is_found_as_drawn_with_y_up_and_survives_saving(sheet, tmp_path):
    sheet.plate().space.add_circle((12, 10), 5)
    learn_drawing(sheet.saved(), origin=(12, 10)).save(tmp_path / "a.edgel")
    model = edgel.load_model(tmp_path / "a.edgel")
    assert model.size == pytest.approx((60, 40))
    turn = np.exp(1j * np.linspace(0, np.pi / 2, 400))
    rings = [np.r_[0, 60, 40 + 20j + 20 * turn, 40j], 12 + 10j + 5 * turn[:-1] ** 4]
    seen = silhouette([np.c_[30 + 3 * ring.real, 150 - 3 * ring.imag] for ring in rings], (240, 180))
    (match,) = model.find(seen, scales=(2.9, 3.1), threads=1)
    assert (match.x, match.y, match.angle, match.scale) == pytest.approx((66, 120, 0, 3), abs=0.04)
    np.testing.assert_allclose(match.matrix @ (60, 0, 1), (210, 150), atol=0.1)
    # Every point of the outline is on the hole, the rounded corner or a side, to a hundredth of a millimetre.
    x, y = ((match.outline - match.matrix[:, 2]) @ np.linalg.inv(match.matrix[:, :2]).T).T
    misses = [np.hypot(x - 12, y - 10) - 5, np.hypot(x - 40, y - 20) - 20, x, y, x - 60, y - 40]
    assert np.percentile(np.abs(misses).min(axis=0), 98) < 0.01


def test_loose_lines_are_joined_whatever_else_is_drawn(sheet, part_of):
    space = sheet.space
    for start, end in [((0, 0), (60, 0)), ((60, 20), (60, 0.03)), ((40, 40), (0, 40)), ((0, 40), (0, 0))] * 2:
        space.add_line(start, end)
    # A mirrored copy's arc is stored in a frame that is turned over.
    space.add_arc((-40, 20), 20, 90, 180, dxfattribs={"extrusion": (0, 0, -1)})
    space.add_line((0, 0), (40, 40))
    space.add_line((0, 0), (-5, -5))
    space.add_line((-3, 10), (63, 10))
    space.add_circle((30, 20), 45, dxfattribs={"linetype": "CENTER"})
    sheet.document.layers.add("old").off()
    space.add_circle((90, 20), 5, dxfattribs={"layer": "old"})
    space.add_text("part 7")
    space.add_linear_dim((0, -9), (0, 0), (60, 0)).render()
    space.add_hatch().paths.add_polyline_path(SQUARE)
    part = part_of(sheet.saved())
    assert part.size == pytest.approx((60, 40)) and not part.holes
    assert abs(area(part.outline)) == pytest.approx(PLATE_AREA, abs=0.15)


def test_holes_from_blocks_ellipses_splines_and_counterbores(sheet, part_of):
    space, blocks = sheet.plate().space, sheet.document.blocks
    blocks.new("hole", base_point=(1, 1)).add_circle((2, 1), 1)
    blocks.new("row").add_blockref("hole", (0, 0)).grid((1, 2), (0, 5))
    space.add_blockref("row", (20, 5), dxfattribs={"xscale": -2, "rotation": -90})
    space.add_ellipse((40, 10), (0, 4), 0.5)
    for radius in (2, 4, 4):
        space.add_circle((8, 30), radius)
    space.add_spline().apply_construction_tool(ezdxf.math.rational_bspline_from_arc((40, 28), 3))
    part = part_of(sheet.saved())
    assert centres(part) == [[8, 30], [20, 7], [20, 17], [40, 10], [40, 28]]
    areas = sorted(abs(area(ring)) / np.pi for ring in part.holes)
    assert areas == pytest.approx([2, 2, 4, 8, 9], rel=2e-3)


def test_a_large_arc_is_exact_to_microns(sheet, part_of):
    sheet.space.add_polyline2d([(-10, 0, -1), (10, 0, -1)], "xyb", close=True)
    sheet.document.units = 1
    ring = part_of(sheet.saved()).outline
    for points in (ring, (ring[1:] + ring[:-1]) / 2):
        np.testing.assert_allclose(np.hypot(*points.T), 254, atol=0.003)


def test_a_hole_of_very_short_lines_is_kept(sheet, part_of):
    for start, end in pairwise(0.2 * np.exp(2j * np.pi * np.arange(401) / 400) + 9 + 9j):
        sheet.space.add_line((start.real, start.imag), (end.real, end.imag))
    assert centres(part_of(sheet.plate().saved())) == [[9, 9]]


def test_a_missing_or_unlikely_unit_is_asked_for(sheet, part_of):
    for units, cause in [(0, "no unit.*--unit.*in makes it 1524 x 1016 mm"), (6, "60000 x 40000 mm.*--unit")]:
        sheet.document.units = units
        with pytest.raises(EdgelError, match=f"a.dxf: .*{cause}"):
            part_of(sheet.plate().saved())
    assert part_of(sheet.path, unit="in").size == pytest.approx((1524, 1016))
    assert part_of(sheet.path, unit=0.002).size == pytest.approx((120, 80))


def test_one_of_several_parts_is_chosen_by_layer_or_by_origin(sheet, part_of):
    sheet.plate(layer="Plate").space.add_circle((100, 0), 5, dxfattribs={"layer": "Disc"})
    with pytest.raises(
        EdgelError, match=r"2 parts: 60 x 40 mm at \(30, 20\).*--origin.*--layers.*Plate, Disc"
    ):
        part_of(sheet.saved())
    assert part_of(sheet.path, layers="disc").size == pytest.approx((10, 10))
    assert part_of(sheet.path, origin=(5, 5)).size == pytest.approx((60, 40))
    with pytest.raises(EdgelError, match=r"no lines on a layer lid.*Plate, Disc"):
        part_of(sheet.path, layers=["Plate", "lid"])


def nest(sheet, levels, copies):
    sheet.document.blocks.new("b0").add_circle((0, 0), 1)
    for level in range(levels):
        block = sheet.document.blocks.new(f"b{level + 1}")
        for _ in range(copies):
            block.add_blockref(f"b{level}", (0, 0))
    sheet.space.add_blockref(f"b{levels}", (0, 0))


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (
            lambda s: (s.space.add_lwpolyline([*SQUARE, (0, 1)]), s.space.add_circle((5, 5), 1)),
            r"open.*\(0, 1\)",
        ),
        (lambda s: s.plate().space.add_arc((20, 20), 5, 0, 350), "open"),
        (lambda s: [s.plate().space.add_arc((20, 20), 5, a + 2, a + 178) for a in (0, 180)], "open"),
        (lambda s: s.document.paperspace().add_circle((0, 0), 5), "paper space"),
        (lambda s: s.plate().space.add_circle((0, 20), 5), "cross"),
        (lambda s: s.plate().space.add_line((0, 0, 0), (0, 0, 5)), "xy plane"),
        (lambda s: s.plate().space.add_3dface([(0, 0), (1, 0), (1, 1)]), "3DFACE"),
        (lambda s: s.space.add_text("a"), "no visible lines"),
        (
            lambda s: (s.document.add_xref_def("b.dxf", "b"), s.space.add_blockref("b", (0, 0))),
            "another file",
        ),
        (lambda s: (nest(s, 1, 1), s.document.blocks["b0"].add_blockref("b1", (0, 0))), "contain themselves"),
        (lambda s: nest(s, curves.MAX_NESTING + 1, 1), "nested"),
        (lambda s: nest(s, 12, 10), "100,000 elements"),
    ],
)
def test_a_dxf_that_gives_no_part_says_why(sheet, draw, cause):
    draw(sheet)
    with pytest.raises(EdgelError, match=f"a.dxf: .*{cause}"):
        learn_drawing(sheet.saved())


def test_svg_shapes_transforms_and_styles(tmp_path, part_of):
    body = """<style>.off{display:none}</style><rect x="-10" y="5" width="200" height="100" fill="#fff"/>
    <defs><circle id="c" r="2"/>
    <clipPath id="page"><rect x="-10" y="5" width="200" height="100"/></clipPath></defs>
    <symbol id="s" viewBox="0 0 2 2"><circle cx="1" cy="1" r="1"/></symbol>
    <g clip-path="url(#page)"><g transform="translate(10 10)" fill="none" stroke="red">
    <path d="M0 0H60V20A20 20 0 0 1 40 40H0z M5 5h6q0 6-6 6z"/>
    <use xlink:href="#c" x="20" y="30"/><use href="#s" x="40" y="5" width="6" height="6"/>
    <circle r="3" transform="translate(30 15) skewX(45)"/><circle r="70" stroke-dasharray="2 1"/>
    <circle r="80" class="off"/><text>7</text><image href="b.png" width="500" height="500"/></g></g>"""
    part = part_of(svg(tmp_path, body, 'width="40cm" height="20cm" viewBox="-10 5 200 100"'))
    assert (*part.size, *part.centre) == pytest.approx((120, 80, 80, 60))
    assert abs(area(part.outline)) == pytest.approx(4 * PLATE_AREA, abs=0.15)
    assert centres(part) == [[36, 36], [60, 80], [80, 50], [106, 36]]
    areas = sorted(abs(area(ring)) / 4 for ring in part.holes)
    assert areas == pytest.approx([4 * np.pi, 9 * np.pi, 9 * np.pi, 30], rel=2e-3)


@pytest.mark.parametrize("sweep", [0, 1])
@pytest.mark.parametrize("radii", ["20 10 30", "20 -10 30", "10 20 120"])
def test_svg_arcs_lie_on_their_ellipse(tmp_path, part_of, radii, sweep):
    x, y = 20 * np.cos(np.pi / 6), 10
    ring = part_of(svg(tmp_path, f'<path d="M{x} {y}A{radii} 0 {sweep} {-x} {-y}"/>')).outline
    turned = (ring @ (1, 1j)) * np.exp(-1j * np.pi / 6)
    np.testing.assert_allclose(np.hypot(turned.real / 20, turned.imag / 10), 1, atol=1e-6)
    assert turned.imag.mean() * (2 * sweep - 1) > 3


def test_svg_units_and_layers(tmp_path, part_of):
    body = '<g id="a"><rect width="96" height="48"/></g><circle id="b" cx="150" r="9"/>'
    assert part_of(svg(tmp_path, body, 'width="9in" height="9in"'), layers="a").size == pytest.approx(
        (25.4, 12.7)
    )
    for root in ('viewBox="0 0 200 100"', 'width="200px" height="100px"'):
        with pytest.raises(EdgelError, match="no unit"):
            part_of(svg(tmp_path, body, root))
        assert part_of(tmp_path / "a.svg", unit="pt", layers="b").size == pytest.approx((6.35, 6.35))


def test_plain_entities_are_read(tmp_path, part_of):
    prolog = '<!DOCTYPE svg [<!ENTITY side "30">]>'
    assert part_of(svg(tmp_path, '<rect width="&side;" height="9"/>', prolog=prolog)).size.tolist() == [30, 9]


DOUBLING = "".join(f'<g id="g{n + 1}"><use href="#g{n}"/><use href="#g{n}"/></g>' for n in range(15))


@pytest.mark.parametrize(
    ("body", "entities", "cause"),
    [
        ('<use href="b.svg#a"/>', "", "another file"),
        ("&a;", '<!ENTITY a SYSTEM "b.svg">', "another file"),
        ("&b;", '<!ENTITY a "aa"><!ENTITY b "&a;&a;">', "entities"),
        ("&a;" * 40_000, f'<!ENTITY a "{"a" * 1000}">', "entities"),
        ('<g id="a"><use href="#a"/></g>', "", "contain themselves"),
        (f'<circle id="g0" r="1"/>{DOUBLING}', "", "100,000 elements"),
        ("<g>" * 50 + "</g>" * 50, "", "nested"),
        (
            '<clipPath id="c"><circle r="5"/></clipPath><rect width="9" height="9" clip-path="url(#c)"/>',
            "",
            "clip",
        ),
        ("<rect", "", "damaged"),
        ('<rect width="9" height="9" transform="scale(2)" transform-origin="5 5"/>', "", "transform-origin"),
    ],
    ids=range(10),
)
def test_an_svg_that_gives_no_part_says_why(tmp_path, body, entities, cause):
    with pytest.raises(EdgelError, match=f"a.svg: .*{cause}"):
        learn_drawing(svg(tmp_path, body, prolog=f"<!DOCTYPE svg [{entities}]>"))


@pytest.mark.parametrize(
    ("name", "options", "cause", "size", "holes"),
    [
        ("tray.dxf", {}, None, (355.6, 355.6), 23),
        ("lm2.dxf", {}, None, (410, 409), 39),
        ("guard.dxf", {}, None, (21.76, 35.12), 0),
        ("iris_bottom.dxf", {}, None, (153.454, 133.695), 11),
        ("panel.dxf", {"unit": "mm"}, "no unit", (284, 208), 14),
        ("iris_bottom.svg", {"unit": "pt"}, "no unit", (153.44, 133.70), 15),
        ("maslow_sled.svg", {"origin": (13, 8.3)}, "3 parts", (609.6, 609.6), 8),
    ],
)
def test_real_drawings(data, part_of, name, options, cause, size, holes):
    path = data / "field" / "drawings" / name
    part = part_of(path, **options)
    assert (part.size, len(part.holes)) == (pytest.approx(size, abs=0.01), holes)
    if cause:
        with pytest.raises(EdgelError, match=cause):
            part_of(path)


def box(x, y, width, height):
    return [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]


def lines(space, corners, **attributes):
    for start, end in pairwise([*corners, corners[0]]):
        space.add_line(start, end, dxfattribs=attributes)


def title_block(space, right, bottom):
    space.add_lwpolyline([(right - 90, bottom), (right - 90, bottom + 30), (right, bottom + 30)])
    space.add_line((right - 90, bottom + 15), (right, bottom + 15))
    space.add_circle((right - 9, bottom + 7), 3)


@pytest.mark.parametrize(
    "draw",
    [
        lambda m: (lines(m, box(-50, -80, 277, 190)), title_block(m, 227, -80)),
        lambda m: (
            lines(m, box(-60, -90, 297, 210)),
            lines(m, box(-40, -80, 267, 190)),
            title_block(m, 227, -80),
        ),
        lambda m: (
            lines(m, box(-50, -80, 297, 210)),
            lines(m, box(-45, -75, 90, 30)),
            m.add_text("7").set_placement((0, -60)),
        ),
        lambda m: (lines(m, box(-50, -80, 190, 277)), m.add_circle((9, 9), 2)),
        lambda m: (lines(m, box(-50, -80, 250, 170), layer="Border"), lines(m, box(110, -80, 90, 30))),
        lambda m: (lines(m, box(-50, -80, 554, 380)), m.add_linear_dim((0, -9), (0, 0), (60, 0)).render()),
    ],
)
def test_a_sheets_border_and_title_block_are_not_the_part(sheet, part_of, draw):
    draw(sheet.plate().space)
    assert abs(area(part_of(sheet.saved()).outline)) == pytest.approx(PLATE_AREA, abs=0.15)


def test_a_rectangle_that_may_be_a_border_or_a_plate_is_asked_about(sheet, part_of):
    lines(sheet.plate().space, box(-50, -80, 297, 210))
    with pytest.raises(EdgelError, match=r"297 x 210 mm may be the sheet's border.*\(30, 20\).*origin="):
        part_of(sheet.saved())
    assert part_of(sheet.path, origin=(30, 20)).size == pytest.approx((60, 40))
    assert centres(part_of(sheet.path, origin=(-50, -80))) == [[30, 20]]


def test_plates_are_not_taken_for_sheets(sheet, part_of, tmp_path):
    lines(sheet.space, box(0, 0, 297, 210), layer="Sheet")
    for x in (20, 200):
        sheet.space.add_circle((x, 20), 3, dxfattribs={"layer": "Sheet"})
    assert centres(part_of(sheet.saved())) == [[20, 20], [200, 20]]
    # A window, and bend lines that cross.
    body = '<rect width="200" height="100"/><path d="M40 40h30v20h-30z M0 9H200 M9 0V100" stroke="red"/>'
    assert centres(part_of(svg(tmp_path, body))) == [[55, 50]]


def test_lines_that_lie_partly_on_one_another_count_once(sheet, part_of):
    space = sheet.space
    space.add_lwpolyline([(40, 0), (0, 0), (0, 40), (60, 40), (60, 0), (30, 0)])
    lines(space, box(10, 10, 10, 10))
    space.add_line((10, 10), (14, 10)), space.add_line((14, 10), (20, 10))
    for start, end in [(0, 200), (180, 360), (0, 70), (70, 180)]:
        space.add_arc((40, 20), 5, start, end)
    part = part_of(sheet.saved())
    assert (abs(area(part.outline)), centres(part)) == (pytest.approx(2400), [[15, 15], [40, 20]])


def test_closed_splines_are_holes(sheet, part_of):
    around = 5 * np.exp(2j * np.pi * np.arange(12) / 12)
    sheet.space.add_spline(np.c_[around.real + 10, around.imag + 10]).closed = True
    sheet.space.add_spline().set_closed(np.c_[around.real + 30, around.imag + 10, np.zeros(12)])
    part = part_of(sheet.plate().saved())
    assert centres(part) == [[10, 10], [30, 10]]
    # A uniform cubic B-spline lies at (2 + cos step) / 3 of its control points' radius.
    radii = sorted(np.sqrt(abs(area(ring)) / np.pi) for ring in part.holes)
    assert radii == pytest.approx([5 * (2 + np.cos(np.pi / 6)) / 3, 5], abs=0.004)


def test_notes_are_known_by_their_layer_or_their_blocks_line_type(sheet, part_of):
    space = sheet.plate().space
    space.add_lwpolyline([(9, 9), (12, 9.5), (12, 8.5)], close=True, dxfattribs={"layer": "Dimension (ISO)"})
    sheet.document.blocks.new("pitch").add_circle((0, 0), 5, dxfattribs={"linetype": "BYBLOCK"})
    space.add_blockref("pitch", (20, 20), dxfattribs={"linetype": "CENTER"})
    space.add_line((-90, 20), (150, 20)), space.add_line((30, 5), (50, 5)), space.add_line((30, 6), (50, 6))
    assert not part_of(sheet.saved()).holes
    assert len(part_of(sheet.path, layers=["0", "dimension (iso)"]).holes) == 1


@pytest.mark.parametrize("form", ["binary", "code page", "escapes", "byte order mark"])
def test_a_dxf_in_any_encoding(tmp_path, part_of, form):
    document = ezdxf.new("R2010" if form == "byte order mark" else "R2000", units=4)
    document.encoding = "cp1252" if form == "escapes" else "cp1251"
    document.modelspace().add_circle((0, 0), 5, dxfattribs={"layer": "Контур"})
    document.saveas(path := tmp_path / "a.dxf", fmt="bin" if form == "binary" else "asc")
    if form == "byte order mark":
        path.write_text(path.read_text("utf-8"), "utf-8-sig", newline="\r\n")
    assert part_of(path, layers="контур").size == pytest.approx((10, 10))


def test_what_svg_groups_do_to_their_shapes(tmp_path, part_of):
    body = """<rect width="100%" height="100%" fill="#eee"/><rect width="60" height="40"/><path d=""/><path/>
    <g opacity="0"><circle cx="9" cy="9" r="2" opacity="1"/></g>
    <svg x="10" y="10"><circle cx="9" r="2"/></svg>
    <circle cx="9" cy="30" r="2" style="display:none !important"/>
    <g id="Text"><circle cx="50" cy="9" r="1"/></g>
    <defs><rect id="r" x="-3" y="-3" width="6" height="6"/></defs><clipPath id="c"><use href="#r"/></clipPath>
    <g clip-path="url(#c)" transform="translate(40 30)"><circle id="center" r="2"/></g>"""
    assert centres(part_of(svg(tmp_path, body))) == [[19, 10], [40, 30]]
    with pytest.raises(EdgelError, match="clip-path"):
        part_of(svg(tmp_path, body.replace('"center" r="2"', '"center" r="4"')))


def test_dense_loose_lines_make_no_hole(sheet, part_of):
    for step in np.arange(120) * 0.05:
        sheet.space.add_line((5, 10 + step), (30, 10 + step))
        sheet.space.add_line((5 + step, 5), (30 + step, 5))
    assert not part_of(sheet.plate().saved()).holes


def test_a_part_with_holes_is_offered_within_a_border_of_any_size(sheet, part_of):
    lines(sheet.plate().space, box(-70, -55, 200, 150))
    sheet.space.add_circle((9, 9), 2)
    with pytest.raises(EdgelError, match=r"border.*60 x 40 mm at \(30, 20\)"):
        part_of(sheet.saved())
    assert centres(part_of(sheet.path, origin=(30, 20))) == [[9, 9]]
