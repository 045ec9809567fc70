import sys
from unittest.mock import MagicMock

import pytest

from regpipe.training import curves
from regpipe.training.gain import gain_text


@pytest.mark.parametrize(
    ("name", "after", "words"),
    [
        ("val_matched", [0.31, 0.5, 0.69], "helped: val_matched went from 0.400 to 0.500"),
        ("val_unoriented_error", [0.31, 0.5, 0.69], "did harm"),
        ("val_matched", [0.4, 0.3, 0.6], "no clear difference"),
    ],
)
def test_only_a_clear_gain_counts(name, after, words):
    assert words in gain_text(name, [0.2, 0.4, 0.6], after)


def test_curves_go_to_tensorboard_where_it_is_installed(tmp_path, monkeypatch):
    library = MagicMock()
    monkeypatch.setitem(sys.modules, "torch.utils.tensorboard", library)
    monkeypatch.setattr(curves, "find_spec", lambda name: True)
    curves.save_curves(tmp_path, [{"epoch": 1, "val_loss": 2.0}, {"epoch": 2, "val_loss": 1.5}])
    writer = library.SummaryWriter.return_value.__enter__.return_value
    writer.add_scalar.assert_called_once_with("val_loss", 1.5, 2)
