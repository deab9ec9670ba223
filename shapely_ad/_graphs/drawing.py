"""A diagram as SVG, in rows from the inputs down. Graphviz is a program that few notebooks have."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from shapely_ad._graphs.diagram import Node
from shapely_ad._tensor.display import markup, visible

_MOST_NODES = 300
_LETTER, _LINE, _PADDING, _GAP, _ROW_GAP = 7.3, 15, 7, 12, 26  # In pixels, for type of 12.
_FILLS = {"ellipse": "#dbeafe", "box": "#f3f4f6", "plaintext": "#fef3c7"}
_ARROW = (
    '<marker id="shapely-ad-arrow" viewBox="0 0 6 6" refX="6" refY="3" markerWidth="6" '
    'markerHeight="6" orient="auto"><path d="M0 0L6 3L0 6z" fill="#555"/></marker>'
)


class _Picture(NamedTuple):
    width: float
    height: float
    svg: str


@dataclass(eq=False)
class _Place:
    """The room in a row for a node, or for an arrow that passes through."""

    picture: _Picture = field(default=_Picture(0, 0, ""))
    sources: list[_Place] = field(default_factory=list)
    centre: float = 0
    top: float = 0


def as_svg(nodes: list[Node]) -> str | None:
    """None for a graph that is too large to read as a picture."""
    if _count(nodes) > _MOST_NODES:
        return None
    width, height, svg = _drawn(nodes)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
        f'viewBox="0 0 {width:.0f} {height:.0f}" font-family="monospace" font-size="12" '
        f'text-anchor="middle">{_ARROW}<rect width="100%" height="100%" fill="white"/>{svg}</svg>'
    )


def _count(nodes: list[Node]) -> int:
    return len(nodes) + sum(_count(held.nodes) for node in nodes for held in node.programs)


def _drawn(nodes: list[Node]) -> _Picture:
    rows, top = _rows(nodes), float(_GAP)
    for row in rows:
        _spread(row)
        height = max(place.picture.height for place in row)
        for place in row:
            if not place.picture.svg:
                place.picture = place.picture._replace(height=height)
            place.top = top + (height - place.picture.height) / 2
        top += height + _ROW_GAP
    places = [place for row in rows for place in row]
    left = min((p.centre - p.picture.width / 2 for p in places), default=0) - _GAP
    right = max((p.centre + p.picture.width / 2 for p in places), default=0) + _GAP
    svg = "".join(arrow for place in places for arrow in _arrows(place))
    svg += "".join(_moved(p.picture.svg, p.centre - p.picture.width / 2, p.top) for p in places)
    return _Picture(right - left, max(top - _ROW_GAP, 0) + _GAP, _moved(svg, -left, 0))


def _rows(nodes: list[Node]) -> list[list[_Place]]:
    """Each node lies just above its first use, or if it has none, just below its operands."""
    depths: dict[Node, int] = {}
    uses: dict[Node, list[Node]] = defaultdict(list)
    for node in nodes:
        depths[node] = max((depths[operand] + 1 for operand in node.operands), default=0)
        for operand in node.operands:
            uses[operand].append(node)
    for node in reversed(nodes):
        depths[node] = min((depths[use] - 1 for use in uses[node]), default=depths[node])
    rows: dict[int, list[_Place]] = defaultdict(list)
    places: dict[tuple[Node, int], _Place] = {}
    for node in nodes:
        own = depths[node]
        place = _Place(_box(node), [places[operand, own - 1] for operand in node.operands])
        for depth in range(own, max((depths[use] for use in uses[node]), default=own + 1)):
            rows[depth].append(place)
            places[node, depth], place = place, _Place(sources=[place])
    return [rows[depth] for depth in sorted(rows)]


def _spread(row: list[_Place]) -> None:
    """Put each place under its sources, as nearly as its neighbours allow."""
    wishes = {p: fmean(source.centre for source in p.sources) for p in row if p.sources}
    row.sort(key=lambda place: (place not in wishes, wishes.get(place, 0)))
    row[0].centre = wishes.get(row[0], 0)
    for before, place in pairwise(row):
        nearest = before.centre + (before.picture.width + place.picture.width) / 2 + _GAP
        place.centre = max(nearest, wishes.get(place, nearest))
    drift = fmean([place.centre - wish for place, wish in wishes.items()] or [0])
    for place in row:
        place.centre -= drift


def _arrows(place: _Place) -> Iterator[str]:
    """They arrive in the order of the operands, from the left."""
    width, height, is_node = place.picture
    for number, source in enumerate(place.sources, 1):
        start, end = source.top + source.picture.height, place.top
        x, middle = (
            place.centre + width * (number / (len(place.sources) + 1) - 0.5),
            (start + end) / 2,
        )
        path = f"M{source.centre:.0f} {start:.0f}C{source.centre:.0f} {middle:.0f} "
        path += f"{x:.0f} {middle:.0f} {x:.0f} {end:.0f}"
        tail = '" marker-end="url(#shapely-ad-arrow)' if is_node else f"v{height:.0f}"
        yield f'<path fill="none" stroke="#555" d="{path}{tail}"/>'


def _box(node: Node) -> _Picture:
    """Its label, and below that the programs that it holds."""
    parts = [_text(line) for line in node.label]
    for name, nodes, outputs in node.programs:
        ends = [Node("ellipse", (f"output {number}",), [x]) for number, x in enumerate(outputs)]
        width, height, svg = _drawn(nodes + ends)
        panel = f'<rect width="{width:.0f}" height="{height:.0f}" fill="white"/>'
        parts += [_text(f"{name}:"), _Picture(width, height, panel + svg)]
    width, top, svg = max(part.width for part in parts) + 2 * _PADDING, float(_PADDING), ""
    for part in parts:
        svg += _moved(part.svg, (width - part.width) / 2, top)
        top += part.height
    frame = (
        f'<rect width="{width:.0f}" height="{top + _PADDING:.0f}" stroke="#555" '
        f'rx="{14 if node.outline == "ellipse" else 2}" fill="{_FILLS[node.outline]}"/>'
    )
    return _Picture(width, top + _PADDING, frame + svg)


def _text(line: str) -> _Picture:
    width = len(visible(line)) * _LETTER
    return _Picture(width, _LINE, f'<text x="{width / 2:.0f}" y="11">{markup(line)}</text>')


def _moved(svg: str, x: float, y: float) -> str:
    return svg and f'<g transform="translate({x:.0f} {y:.0f})">{svg}</g>'
