import json

import pytest

from evalledger.tools.importers import Options
from evalledger.tools.importers.examine import examine


@pytest.fixture
def check_files(tmp_path):
    """Save files, and check the one of them or their folder. A tuple is saved as JSON Lines."""

    def check_files(files, **options):
        for name, content in files.items():
            if isinstance(content, tuple):
                content = "\n".join(map(json.dumps, content))
            elif not isinstance(content, str):
                content = json.dumps(content)
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content)
        path = tmp_path if len(files) > 1 else tmp_path / next(iter(files))
        return examine(path, Options(**options))

    return check_files
