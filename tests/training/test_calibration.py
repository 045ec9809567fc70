"""The verdict's network, and the command that stores it."""

import shutil

import numpy as np
from click.testing import CliRunner

import regpipe
from regpipe.commands import main
from regpipe.evaluation.cases import labelled
from regpipe.models.calibration import load_calibration
from regpipe.models.weights import DEFAULT_WEIGHTS, load_weights
from regpipe.pipeline.verdict.network import log_odds
from regpipe.training import calibration, verdict


def test_the_fit_recovers_known_odds(monkeypatch):
    monkeypatch.setattr(verdict, "_MEMBERS", 2)
    rng, searches = np.random.default_rng(0), []
    for _ in range(3000):
        inputs = rng.normal(size=(4, 3)).astype(np.float32)
        chances = np.exp(np.r_[2 * inputs[:, 0] - 1, 0])
        right = rng.choice(5, p=chances / chances.sum()) == np.arange(4)
        searches.append([verdict.Choice(inputs, right)])
    probes = np.array([[-1.0, 0, 0], [0, 1, 0], [1, 0, -1]])
    np.testing.assert_allclose(
        log_odds(probes, verdict.fit_network(searches)), [-3, -1, 1], atol=0.6
    )


def test_the_command_stores_a_verdict_that_the_weights_then_use(tmp_path, monkeypatch, sample):
    def few_searches(config, *_):
        cases = [labelled(kind, 0, []) for kind in ("room", "object", "unrelated")]
        return [verdict.record(regpipe.Pipeline(config), case, 1) for case in cases]

    join = {"weights": np.arange(4.0), "bias": np.array(-1.0)}
    monkeypatch.setattr(calibration, "_searches", few_searches)
    monkeypatch.setattr(calibration, "fit_joins", lambda *_: join)
    file, shipped = shutil.copy(DEFAULT_WEIGHTS, tmp_path), DEFAULT_WEIGHTS.read_bytes()
    assert CliRunner().invoke(main, ["calibrate", str(tmp_path)]).exit_code == 0
    assert DEFAULT_WEIGHTS.read_bytes() == shipped
    assert load_weights(file).graph == load_weights().graph
    np.testing.assert_array_equal(load_calibration("join", file)["weights"], join["weights"])
    own, default = (regpipe.register(*sample.files, weights=w, effort="low") for w in (file, None))
    assert own.confidence != default.confidence
