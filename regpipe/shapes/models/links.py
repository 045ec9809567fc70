"""All the searching that a shape network needs, done before it runs.

The network then only gathers by index, so that it compiles whole and runs without torch.
"""

from typing import Any

from regpipe.geometry.sampling import Search, rows
from regpipe.shapes.config import ShapeConfig

Links = dict[str, Any]
_CARRIERS = 3


def find_links(points: Any, config: ShapeConfig, search: Search) -> Links:
    """For (B, N, 3) points, whichever of these the network uses:

    - `anchors` (B, M): the sampled points;
    - `neighbours` (B, M, k): each anchor's nearest points, itself first;
    - `coarse` (B, M', k): the nearest anchors of the multi-scale Transformer's second centres;
    - `carriers` (B, N, 3): each point's nearest tokens;
    - `around` (B, N, k): each point's nearest points.
    """
    links, tokens = {}, points
    if config.first_samples:
        links["anchors"] = search.farthest(points, config.first_samples)
        tokens = rows(points, links["anchors"])
    if config.reach:
        links["neighbours"] = search.nearest(points, tokens, config.reach)
    if config.architecture == "multi-scale" and config.multi_scale.samples:
        # The farthest points of farthest points are the first of them.
        anchors, tokens = tokens, tokens[:, : config.multi_scale.samples[1]]
        links["coarse"] = search.nearest(anchors, tokens, max(config.multi_scale.scales))
    if config.task != "classifier":
        if config.first_samples:
            links["carriers"] = search.nearest(tokens, points, min(_CARRIERS, tokens.shape[1]))
        if config.head.moments:
            links["around"] = search.nearest(points, points, max(config.head.moments))
    return links
