"""Furniture in metres. A piece has its back at y = 0, faces +y and is `width` wide along x."""

import math

from regpipe.datasets.simulator import props
from regpipe.datasets.simulator.solids import BOX, CYLINDER, ROUNDED_BOX, TORUS, Site


def _legs(site: Site, width: float, depth: float, height: float) -> None:
    thick, shape = site.draw(0.03, 0.07), site.pick((BOX, CYLINDER))
    for x in (thick - width / 2, width / 2 - thick):
        for y in (thick - depth / 2, depth / 2 - thick):
            site.add(shape, (x, y, 0), (thick, thick, height))


def chair(site: Site, width: float = 0.5) -> None:
    site = site.at(0, 0.28)
    height, back = site.draw(0.4, 0.48), site.draw(0.2, 0.55)
    site.cushion((0, 0, height), (width, site.draw(0.42, 0.5), site.draw(0.04, 0.11)))
    size = width * site.draw(0.8, 1), site.draw(0.04, 0.1), back
    site.cushion((0, -0.25, site.draw(0.88, 1.05) - back), size, (0, 0, site.draw(0.05, 0.25)))
    if site.chance(0.5):
        _legs(site, width, 0.46, height)
    else:
        site.post((0, 0, 0.05), 0.06, height)
        for spoke in range(5):
            site.at(0, 0, 0, spoke * 0.4 * math.pi).box((0.15, 0, 0.04), (0.3, 0.045, 0.04))
    arms = site.chance(0.45)
    for side in (-1, 1):
        site.box((side * width * 0.35, -0.23, height), (0.035, 0.03, 0.35))
        if arms:
            site.cushion((side * width * 0.55, 0, height + 0.22), (0.06, 0.34, 0.04))
            site.box((side * width * 0.55, 0, height), (0.03, 0.05, 0.22))


def table(site: Site, width: float) -> None:
    depth, low = min(width, site.draw(0.6, 1.1)), site.chance(0.3)
    site, height = site.at(0, depth / 2), site.draw(0.35, 0.5) if low else site.draw(0.68, 0.76)
    shape = CYLINDER if site.chance(0.3) else BOX
    site.add(shape, (0, 0, height), (width, depth, site.draw(0.025, 0.06)))
    if shape == CYLINDER:
        site.post((0, 0, 0), site.draw(0.08, 0.25), height)
        site.post((0, 0, 0), 0.5, 0.06, taper=0.6)
    else:
        _legs(site, width, depth, height)
    props.clutter(site.at(0, 0, height + 0.03), width, depth)
    for side in () if low else (0, math.pi):
        for x in (-width / 4, width / 4) if width > 1.1 else (0,):
            if site.chance(0.65):
                y = -depth / 2 - site.draw(0.2, 0.6)
                chair(site.at(0, 0, 0, side).at(x, y, 0, site.draw(-0.5, 0.5)))


def desk(site: Site, width: float) -> None:
    depth, height = site.draw(0.55, 0.85), site.draw(0.69, 0.76)
    site.box((0, depth / 2, height), (width, depth, 0.035))
    for side in (-1, 1):
        thick = site.pick((0.03, 0.05, 0.42))
        site.box((side * (width - thick) / 2, depth / 2, 0), (thick, depth - 0.06, height))
    top = site.at(0, 0, height + 0.035)
    for _ in range(site.count(0, 2)):
        props.monitor(top.at(width * site.draw(-0.35, 0.35), 0.2, 0, site.draw(-0.5, 0.5)))
    top.box((0, depth - 0.15, 0), (0.44, 0.15, 0.03), (site.draw(-0.2, 0.2), 0, 0))
    props.clutter(top.at(0, depth / 2), width, depth, density=7)
    if site.chance(0.8):
        chair(site.at(site.draw(-0.3, 0.3), depth + site.draw(0.3, 0.7), 0, site.draw(2.2, 4.1)))
    if site.chance(0.3):
        shelves(site.at(0, 0, site.draw(1.25, 1.5)), width, height=0.7)


def sofa(site: Site, width: float) -> None:
    depth, seat, arm = site.draw(0.75, 1), site.draw(0.24, 0.33), site.draw(0.1, 0.26)
    back, rest, lean = site.draw(0.65, 0.95), site.draw(0.48, 0.68), site.draw(0.1, 0.35)
    site.cushion((0, depth / 2, 0.05), (width - 0.04, depth - 0.04, seat))
    site.cushion((0, 0.11, 0.05), (width, 0.22, back))
    for side in (-1, 1):
        site.cushion((side * (width - arm) / 2, depth / 2, 0.03), (arm, depth, rest))
    places = max(1, round(width / 0.8))
    span = (width - 2 * arm) / places
    for place in range(places):
        x = (place - (places - 1) / 2) * span
        site.cushion((x, depth / 2 + 0.1, seat), (span, depth - 0.15, 0.18))
        site.cushion((x, 0.28, seat + 0.14), (span, 0.2, back - 0.35), (0, 0, lean))
        if site.chance(0.5):
            angles = site.draw(-0.7, 0.7), site.draw(-0.3, 0.3), site.draw(0.2, 1)
            site.cushion((x + site.draw(-0.2, 0.2), 0.48, seat + 0.13), (0.42, 0.15, 0.4), angles)


def bed(site: Site, width: float) -> None:
    length, height = site.draw(1.9, 2.1), site.draw(0.45, 0.68)
    site.box((0, 0.04, 0), (width + 0.1, 0.08, site.draw(0.8, 1.4)))
    site.box((0, length / 2, 0), (width - 0.1, length - 0.1, 0.3))
    site.cushion((0, length / 2, 0.2), (width, length, height - 0.2))
    cover = width + 0.08, length * site.draw(0.4, 0.78), site.draw(0.3, height)
    base = 0, length + 0.04 - cover[1] / 2, height + 0.05 - cover[2]
    bump, wavelength = site.draw(0.006, 0.025), site.draw(0.4, 0.8)
    site.add(ROUNDED_BOX, base, cover, rounding=0.12, bump=bump, wavelength=wavelength)
    for x in (-width / 4, width / 4) if width > 1.25 else (0,):
        for layer in range(site.count(1, 2)):
            angles = site.draw(-0.2, 0.2), 0, -site.draw(0, 1.1)
            site.cushion((x, 0.26 + 0.2 * layer, height + 0.06), (0.64, 0.42, 0.17), angles)
    for _ in range(site.count(0, 2)):
        props.bag(site.at(width * site.draw(-0.3, 0.3), site.draw(0.8, 1.7), height))


def shelves(site: Site, width: float, height: float = 0.0) -> None:
    height, depth = height or site.draw(0.8, 2.1), site.draw(0.24, 0.42)
    levels, bays = max(1, round(height / site.draw(0.3, 0.45))), site.count(1, 2)
    for bay in range(bays + 1):
        site.box((width * (bay / bays - 0.5), depth / 2, 0), (0.03, depth, height))
    for level in range(levels + 1):
        board = site.at(0, depth / 2, height * level / levels)
        board.box((0, 0, 0), (width, depth, 0.03))
        if level < levels:
            props.books(board.at(0, 0, 0.03), width, depth, height / levels - 0.03)
        else:
            props.clutter(board, width, depth)


def _cupboard(site: Site, width: float, depth: float, height: float) -> None:
    site.box((0, depth / 2, 0), (width, depth, height))
    columns, rows = max(1, round(width / site.draw(0.4, 0.8))), site.pick((1, 1, 2, 3))
    span, rise = width / columns, height / rows
    for column in range(columns):
        for row in range(rows):
            front = site.at((column + 0.5) * span - width / 2, depth, row * rise)
            out = site.draw(0.05, 0.3) if rows > 1 and site.chance(0.06) else 0.02
            front.box((0, out / 2, 0.015), (span - 0.03, out, rise - 0.03))
            front.box((0, out + 0.015, 0.7 * rise), (0.14, 0.03, 0.025))


def cabinet(site: Site, width: float) -> None:
    depth, height = site.draw(0.35, 0.62), site.draw(0.45, 1.25)
    _cupboard(site, width, depth, height)
    if width > 1 and site.chance(0.4):
        props.monitor(site.at(0, depth / 2, height), scale=site.draw(1.2, 2))
    elif site.chance(0.4):
        props.lamp(site.at(width * site.draw(-0.3, 0.3), depth / 2, height))
    props.clutter(site.at(0, depth / 2, height), width, depth, density=8)


def wardrobe(site: Site, width: float) -> None:
    _cupboard(site, width, site.draw(0.45, 0.75), site.draw(1.4, 2.2))


def counter(site: Site, width: float) -> None:
    depth, height = site.draw(0.52, 0.65), site.draw(0.8, 0.92)
    _cupboard(site.at(0, 0, 0.1), width, depth - 0.05, height - 0.1)
    site.box((0, depth / 2, height), (width, depth, 0.04))
    top = site.at(width * site.draw(-0.25, 0.25), depth / 2, height + 0.03)
    if site.chance(0.6):
        top.add(TORUS, (0, 0, 0), (0.44, 0.44, site.draw(0.04, 0.12)))
        top.post((0, -0.24, 0), 0.04, 0.26)
        top.box((0, -0.16, 0.24), (0.035, 0.2, 0.03))
    props.clutter(site.at(0, depth / 2, height + 0.04), width, depth, density=8)
    if site.chance(0.65):
        _cupboard(site.at(0, 0, site.draw(1.35, 1.55)), width * site.draw(0.5, 1), 0.33, 0.7)


def toilet(site: Site, width: float) -> None:
    site.add(ROUNDED_BOX, (0, 0.11, 0.38), (0.8 * width, 0.2, site.draw(0.3, 0.45)), rounding=0.04)
    site.add(CYLINDER, (0, 0.42, 0), (0.38, 0.52, 0.36), (0, math.pi, 0), taper=0.4)
    site.add(TORUS, (0, 0.46, 0.35), (0.42, 0.42, 0.08))


def bath(site: Site, width: float) -> None:
    depth, height = site.draw(0.7, 0.85), site.draw(0.42, 0.6)
    for side in (-1, 1):
        end, flank = (0.14, depth, height), (width, 0.11, height)
        site.add(ROUNDED_BOX, (side * (width / 2 - 0.07), depth / 2, 0), end, rounding=0.04)
        site.add(ROUNDED_BOX, (0, depth / 2 + side * (depth / 2 - 0.05), 0), flank, rounding=0.04)
    site.box((0, depth / 2, 0), (width - 0.1, depth - 0.1, 0.12))
    if site.chance(0.5):
        curtain(site.at(width / 3, depth, 0.3), width / 3, 1.7)


def stairs(site: Site, width: float) -> None:
    depth, run, rise = site.draw(0.8, 1.2), site.draw(0.24, 0.3), site.draw(0.15, 0.2)
    for step in range(int(width / run)):
        x, top = (step + 0.5) * run - width / 2, (step + 1) * rise
        site.box((x, depth / 2, 0), (run, depth, top))
        site.post((x, depth - 0.04, top), 0.035, 0.85)
    size = width * math.hypot(1, rise / run), 0.06, 0.05
    site.box((0, depth - 0.04, (width / run + 1) * rise / 2 + 0.83), size, (0, -rise / run, 0))


def curtain(site: Site, width: float, height: float) -> None:
    x = -width / 2
    while x < width / 2:
        fold = site.draw(0.08, 0.22)
        size = 1.3 * fold, site.draw(0.06, 0.16), height
        site.add(CYLINDER, (x + fold / 2, 0.08, 0), size, bump=0.01, wavelength=1.1)
        x += fold


def oddment(site: Site, width: float) -> None:
    """Something small on the floor."""
    site, choice = site.at(0, width / 2, 0, site.draw(-0.6, 0.6)), site.count(0, 5)
    if choice == 0:
        props.plant(site, scale=site.draw(0.7, 1.3))
    elif choice == 1:
        props.lamp(site, height=site.draw(1.1, 1.5))
    elif choice == 2:
        height = site.draw(0.25, 0.7)
        site.cushion((0, 0, 0), (width, site.draw(0.25, 0.5), height))
        props.clutter(site.at(0, 0, height), width, 0.3)
    else:
        (props.bin_, props.bag, props.carton)[choice - 3](site)
