"""Small things that lie about in rooms, in metres. Each stands on its site's origin."""

import math

from regpipe.datasets.simulator.solids import CYLINDER, ROUNDED_BOX, TORUS, Site


def carton(site: Site) -> None:
    size = site.draw(0.1, 0.45), site.draw(0.08, 0.35), site.draw(0.05, 0.35)
    site.add(ROUNDED_BOX, (0, 0, 0), size, rounding=site.draw(0.005, 0.04))


def pile(site: Site) -> None:
    height = 0.0
    for _ in range(site.count(1, 4)):
        size = site.draw(0.2, 0.32), site.draw(0.15, 0.24), site.draw(0.02, 0.07)
        site.box((0, 0, height), size, (site.draw(-0.4, 0.4), 0, 0))
        height += size[2]


def bottle(site: Site) -> None:
    width, height = site.draw(0.06, 0.18), site.draw(0.08, 0.28)
    site.post((0, 0, 0), width, height)
    if site.chance(0.6):
        site.post((0, 0, height), width, site.draw(0.04, 0.12), taper=0.7)


def bowl(site: Site) -> None:
    width, height = site.draw(0.15, 0.36), site.draw(0.05, 0.14)
    site.add(CYLINDER, (0, 0, 0), (width, width, height), (0, math.pi, 0), taper=0.4)
    site.add(TORUS, (0, 0, height - 0.01), (width + 0.02, width + 0.02, 0.04))


def bag(site: Site) -> None:
    site.lump((0, 0, -0.03), (site.draw(0.2, 0.5), site.draw(0.15, 0.4), site.draw(0.12, 0.45)))


def lamp(site: Site, height: float = 0.3) -> None:
    site.post((0, 0, 0), site.draw(0.14, 0.26), 0.03)
    site.post((0, 0, 0), site.draw(0.03, 0.1), height, taper=site.draw(0, 0.5))
    site.post((0, 0, height), site.draw(0.22, 0.42), site.draw(0.16, 0.3), site.draw(0, 0.55))


def plant(site: Site, scale: float = 0.5) -> None:
    bin_(site, scale)
    for _ in range(site.count(3, 7)):
        x, y, z = site.draw(-0.2, 0.2), site.draw(-0.2, 0.2), site.draw(0.3, 1.1)
        width = scale * site.draw(0.15, 0.4)
        site.lump((scale * x, scale * y, scale * z), (width, width, width), roughness=0.13)


def bin_(site: Site, scale: float = 1.0) -> None:
    width, height = scale * site.draw(0.25, 0.42), scale * site.draw(0.3, 0.6)
    site.add(CYLINDER, (0, 0, 0), (width, width, height), (0, math.pi, 0), taper=site.draw(0, 0.3))
    site.add(TORUS, (0, 0, height - 0.01), (width + 0.02, width + 0.02, 0.04))


def monitor(site: Site, scale: float = 1.0) -> None:
    width, lift = scale * site.draw(0.4, 0.62), site.draw(0.06, 0.18)
    site.box((0, 0, 0), (0.25, 0.18, 0.02))
    site.box((0, -0.04, 0), (0.07, 0.04, lift + 0.15))
    site.box((0, 0, lift), (width, site.draw(0.03, 0.08), 0.62 * width), (0, 0, site.draw(0, 0.2)))


def laptop(site: Site) -> None:
    site.box((0, 0, 0), (0.34, 0.24, 0.025))
    site.box((0, -0.16, 0.01), (0.34, 0.015, 0.23), (0, 0, site.draw(0.2, 0.45)))


def clutter(site: Site, width: float, depth: float, density: float = 5.0) -> None:
    """Up to `density` things a square metre, on a surface centred on the site."""
    things = (carton, carton, pile, pile, bottle, bottle, bottle, bowl, bag, lamp, plant, laptop)
    for _ in range(site.count(0, math.ceil(density * width * depth))):
        x, y = width * site.draw(-0.42, 0.42), depth * site.draw(-0.3, 0.3)
        site.pick(things)(site.at(x, y, 0, site.draw(-1.5, 1.5)))


def books(site: Site, width: float, depth: float, clearance: float) -> None:
    """Runs of books and gaps along a shelf."""
    x = -width / 2
    while (run := site.draw(0.06, 0.3)) < width / 2 - x:
        size = run, depth * site.draw(0.5, 0.95), clearance * site.draw(0.35, 0.9)
        if site.chance(0.65):
            lean = site.draw(-0.3, 0.3) if run < 0.1 else 0.0
            site.box((x + run / 2, (size[1] - depth) / 2, 0), size, (0, lean, 0))
        elif site.chance(0.3):
            bottle(site.at(x + run / 2, 0))
        x += run
