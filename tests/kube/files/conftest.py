import json

import pytest

from capacity.kube.files import read_dump


@pytest.fixture
def folder(tmp_path):
    """Writes files, given as bytes, text or JSON values, and returns their folder."""

    def write(files):
        for name, content in files.items():
            text = content if isinstance(content, bytes | str) else json.dumps(content, indent=1)
            path = tmp_path / "dump" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / "dump"

    return write


@pytest.fixture
def read_file(folder):
    def read(content, name="saved", *, complete=False):
        return read_dump([str(folder({name: content}) / name)], complete=complete, at=1)

    return read


@pytest.fixture
def read_folder(folder):
    return lambda files: read_dump([str(folder(files))], complete=False, at=1)
