import pytest

import regpipe


@pytest.fixture(scope="session")
def saved(sample, tmp_path_factory):
    """The sample's target as a map."""
    path = tmp_path_factory.mktemp("maps") / "room.map"
    regpipe.index(sample.files[1], path, voxel_size=0.06)
    return path
