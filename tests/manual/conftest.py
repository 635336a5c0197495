import os
import shutil
import sys
from contextlib import chdir
from pathlib import Path

import pytest

from tests.manual.reader import write_own_files


@pytest.fixture(scope="session")
def own_files(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("own")):
        write_own_files()
    return folder


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty current folder, and a shell in which `twin` is this one and keeps its state there."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setenv("TZ", "UTC")
    return tmp_path


@pytest.fixture
def filled_folder(folder, own_files):
    return shutil.copytree(own_files, folder, dirs_exist_ok=True)
