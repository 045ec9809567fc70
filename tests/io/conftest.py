import numpy as np
import pytest

from regpipe.errors import InputError
from regpipe.geometry.transforms import random_rotation, rigid
from regpipe.io import Cloud, read_points


@pytest.fixture
def cloud():
    """Fifty points with normals, colours, intensity and classes."""
    rng = np.random.default_rng(0)
    normals = rng.normal(size=(3, 50))
    normals /= np.linalg.norm(normals, axis=0)
    fields = dict(zip(("nx", "ny", "nz"), normals.astype("f4"), strict=True))
    fields |= zip(("red", "green", "blue"), rng.integers(0, 256, (3, 50), "u1"), strict=True)
    fields["intensity"] = rng.integers(0, 4096, 50, "u2")
    fields["classification"] = rng.integers(1, 19, 50, "u1")
    return Cloud(rng.uniform(-20, 20, (50, 3)), fields)


@pytest.fixture
def to_map():
    """A transform to map coordinates, where single precision is a metre."""
    return rigid(random_rotation(np.random.default_rng(1)), np.array([1.6e7, -4.5e6, 436.0]))


@pytest.fixture
def save(tmp_path):
    def save(name, content):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def refusal():
    """The cause that a reader gives, after checking that it is one line with the file's name."""

    def refusal(path, read=read_points):
        with pytest.raises(InputError) as caught:
            read(path)
        message = str(caught.value)
        assert message.startswith(f"{path}: ") and "\n" not in message
        return message.removeprefix(f"{path}: ")

    return refusal
