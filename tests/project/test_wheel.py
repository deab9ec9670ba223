"""The built wheel works away from the checkout, as a library and as a plugin."""

import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
PROGRAM = """\
import shapely_ad as sa

table = sa.ones((3, 2))
print(sa.__file__, sa.grad(lambda t: t.index_select(sa.tensor([2, 2])).sum())(table).tolist())

def wrong() -> object:
    return table @ table
"""


def test_the_wheel_is_whole(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    venv.create(tmp_path / "env")
    site = Path(sysconfig.get_path("purelib", "venv", {"base": tmp_path / "env"}))
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    # This lends the dependencies but not the checkout, as a folder's own .pth files are not read.
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    (tmp_path / "program.py").write_text(PROGRAM)
    (tmp_path / "pyproject.toml").write_text('[tool.mypy]\nplugins = ["mypy_plugin"]\n')

    def run(*arguments):
        command = [tmp_path / "env" / "bin" / "python", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout

    gradient = [[0.0, 0.0], [0.0, 0.0], [2.0, 2.0]]
    assert run("program.py") == f"{site / 'shapely_ad' / '__init__.py'} {gradient}\n"
    report = run("-m", "mypy", "program.py")
    assert "program.py:7: error: matmul (@) of (3, 2) and (3, 2)" in report
    assert "Found 1 error" in report
