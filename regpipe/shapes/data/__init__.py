"""Data sets of whole shapes, in the layouts that they are downloaded in."""
