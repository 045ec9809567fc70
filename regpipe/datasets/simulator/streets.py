"""A street along the x axis, in metres."""

import math

from regpipe.datasets.simulator.solids import BOX, CYLINDER, ROUNDED_BOX, Site


def add_street(site: Site, length: float = 170.0) -> None:
    """A street centred on the site, whose middle 4 m are clear."""
    half, built = site.draw(4.5, 9), site.draw(0.15, 1)
    ground = 2 * length, 2 * length, 1
    site.add(BOX, (0, 0, -1), ground, bump=site.draw(0.02, 0.07), wavelength=site.draw(10, 25))
    for yaw in (0, math.pi):
        side = site.at(0, 0, 0, yaw).at(0, half)
        x = -length / 2
        while x < length / 2:
            span = site.draw(8, 26)
            plot = side.at(x + span / 2, 0)
            plot.box((0, 1.5, -0.2), (span, 3, site.draw(0.32, 0.4)))
            if site.chance(built):
                _building(plot.at(0, site.draw(3, 10), 0, site.draw(-0.12, 0.12)), span)
            else:
                _park(plot, span)
            _line_kerb(plot, span)
            x += span + site.pick((0, 0, 3, 10))


def _building(site: Site, width: float) -> None:
    depth, storeys = site.draw(7, 15), site.count(1, 4)
    height, recess = 3.1 * storeys + 0.5, site.draw(0.15, 0.6)
    site.box((0, recess + depth / 2, 0), (width, depth, height))
    bays, pier = max(2, round(width / site.draw(2.5, 5))), site.draw(0.5, 1.8)
    for bay in range(bays + 1):
        x = (width - pier) * (bay / bays - 0.5)
        site.box((x, recess / 2, 0), (pier, recess, height))
    for storey in range(storeys + 1):
        site.box((0, recess / 2, 3.1 * storey - 0.6), (width, recess, 1.4))
    for _ in range(site.count(0, 3)):
        size = site.draw(1.5, 5), site.draw(1, 4), site.draw(0.3, 3)
        site.box((width * site.draw(-0.4, 0.4), 0, site.pick((0, 0, 2.8))), size)
    if site.chance(0.4):
        side = depth / math.sqrt(2)
        roof = width - 0.1, side, side
        site.box((0, recess + depth / 2, height - side / 2), roof, (0, 0, math.pi / 4))


def _park(site: Site, width: float) -> None:
    site.lump((0, 16, -2), (1.5 * width, 24, site.draw(2.5, 5)), roughness=0.008)
    for _ in range(site.count(2, 8)):
        site.pick((_tree, _tree, _bush))(site.at(width * site.draw(-0.5, 0.5), site.draw(3, 25)))


def _line_kerb(site: Site, width: float) -> None:
    for slot in range(int(width / 5.5)):
        if site.chance(0.45):
            yaw = site.pick((0, math.pi)) + site.draw(-0.1, 0.1)
            _car(site.at(5.5 * slot + site.draw(2.4, 3.1) - width / 2, -1.1, 0, yaw))
    for _ in range(site.count(1, 5)):
        spot = site.at(width * site.draw(-0.5, 0.5), site.draw(0.4, 3), 0, site.draw(0, 6.3))
        site.pick((_tree, _bush, _pole, _pole, _kiosk))(spot)
    if site.chance(0.35):
        fence = width * site.draw(0.3, 0.9), site.draw(0.2, 0.9), site.draw(0.7, 1.9)
        site.add(BOX, (0, 3.2, 0), fence, bump=site.pick((0, 0.07)), wavelength=0.9)


def _car(site: Site) -> None:
    length, width, waist = site.draw(3.6, 5), site.draw(1.65, 1.95), site.draw(0.6, 0.95)
    site.add(ROUNDED_BOX, (0, 0, 0.22), (length, width, waist), rounding=site.draw(0.12, 0.3))
    cabin = length * site.draw(0.45, 0.75), width - 0.15, site.draw(0.9, 1.5)
    site.add(ROUNDED_BOX, (-0.1 * length, 0, waist - 0.2), cabin, rounding=site.draw(0.2, 0.45))
    for x in (-0.31 * length, 0.31 * length):
        for y in (0.1 - width / 2, width / 2 - 0.1):
            site.add(CYLINDER, (x, y, 0.2), (0.66, 0.66, 0.24), (0, 0, math.pi / 2))


def _tree(site: Site) -> None:
    trunk, height, crown = site.draw(0.2, 0.7), site.draw(2, 4.5), site.draw(1.5, 4)
    lean = 0, site.draw(-0.12, 0.12), site.draw(-0.12, 0.12)
    site.add(CYLINDER, (0, 0, -0.2), (trunk, trunk, height + 1), lean, taper=0.3, bump=0.03)
    for _ in range(site.count(2, 5)):
        base = crown * site.draw(-0.4, 0.4), crown * site.draw(-0.4, 0.4), height + site.draw(0, 2)
        site.lump(base, (crown, crown, crown * site.draw(0.6, 1.3)), roughness=0.1)


def _bush(site: Site) -> None:
    site.lump((0, 0, -0.3), (site.draw(1, 3), site.draw(1, 3), site.draw(1, 2.4)), roughness=0.08)


def _pole(site: Site) -> None:
    height = site.draw(2.2, 8)
    site.post((0, 0, 0), site.draw(0.08, 0.3), height, taper=0.3)
    site.box((0.2, 0, height - 0.5), (site.draw(0.5, 1.6), 0.1, site.draw(0.15, 0.8)))


def _kiosk(site: Site) -> None:
    site.box((0, 0, 0), (site.draw(0.5, 2.5), site.draw(0.4, 1.2), site.draw(0.5, 2.2)))
