import os
import shutil

import pytest

from tests.tools.client import Client
from tests.tools.support import Project


@pytest.fixture(scope="session")
def warm_cache(tmp_path_factory):
    """mypy's cache of the library, which takes longer to make than most tests take to run."""
    project = Project(tmp_path_factory.mktemp("warm"))
    project.write("empty.py", "import shapely_ad\n")
    assert project.run("check").returncode == 0
    return project.folder / ".mypy_cache" / "shapely-ad" / "check"


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    capabilities = {
        "workspace": {"inlayHint": {"refreshSupport": True}},
        "notebookDocument": {"synchronization": {}},
    }
    with Client(tmp_path_factory.mktemp("server"), capabilities=capabilities) as client:
        yield client


@pytest.fixture
def client(server, project):
    """A server that other tests have used, with this project as its workspace."""
    with server.working_in(project.folder):
        yield server


@pytest.fixture
def project(tmp_path, warm_cache, monkeypatch):
    """An empty project, in a folder whose name needs quoting everywhere."""
    for name in [name for name in os.environ if name.startswith(("MYPY", "GITHUB_"))]:
        monkeypatch.delenv(name)
    folder = tmp_path.resolve() / "mon modèle #1"
    for name in ("check", "live"):
        shutil.copytree(warm_cache, folder / ".mypy_cache" / "shapely-ad" / name)
    return Project(folder)
