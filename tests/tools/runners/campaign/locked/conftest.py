import sys

import pytest


@pytest.fixture(autouse=True)
def own_imports(monkeypatch, tmp_path):
    """Forget the builders that a test imported, as the end of a real command would."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]
