# The compact default recipe. Keys left out take their defaults; a run's config.yaml lists them all.
model:
  patch: {points: 256, anchors: 48, neighbours: 10, frame: axis}
