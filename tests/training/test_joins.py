import numpy as np
import pytest
from scipy.special import expit

from regpipe import InputError
from regpipe.datasets.simulated import simulated_scene
from regpipe.models.calibration import load_calibration
from regpipe.pipeline.config import PipelineConfig
from regpipe.training import joins
from regpipe.training.joins import Example, fit_joins, fit_logistic


def test_the_fit_recovers_a_known_model():
    rng, weights, bias = np.random.default_rng(0), np.array([0.5, 1.0, 0.3, -2.0]), -1.0
    features = rng.normal(size=(5000, 4))
    right = rng.random(5000) < expit(features @ weights + bias)
    fitted = fit_logistic(list(map(Example, features, right, strict=True)))
    np.testing.assert_allclose([*fitted["weights"], fitted["bias"]], [*weights, bias], atol=0.15)


def test_joins_that_are_all_right_are_refused():
    with pytest.raises(InputError, match="right and wrong"):
        fit_logistic([Example(np.zeros(4), True)])


def test_a_fit_on_tiny_rooms_tells_right_joins_from_wrong(monkeypatch):
    examples = []
    monkeypatch.setattr(joins, "_STRANGERS", 2)
    monkeypatch.setattr(
        joins, "fit_logistic", lambda got: examples.extend(got) or fit_logistic(got)
    )
    rooms = [simulated_scene(0), simulated_scene(1)]
    fitted = fit_joins(rooms, PipelineConfig(), real_sets=1, simulated_sets=0)
    shipped = load_calibration("join")
    assert {key: part.shape for key, part in fitted.items()} == {
        key: part.shape for key, part in shipped.items()
    }
    features, right = map(np.array, zip(*examples, strict=True))
    for model in (shipped, fitted):  # the shipped one vouches for the labels
        scores = features @ model["weights"] + model["bias"]
        assert np.median(scores[right]) > 0 > np.median(scores[~right])
