import pytest

from regpipe.models import export


@pytest.fixture
def no_export(monkeypatch):
    """Exporting takes longer than these trainings."""
    monkeypatch.setattr(export, "_onnx_graph", lambda *arguments: b"none")
