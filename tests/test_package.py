import os
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

ROOT = Path(__file__).parent.parent
SOURCES = ("src", "connectors", "pipelines", "policies")


def test_the_wheel_holds_the_whole_package_and_nothing_else():
    junk = shutil.ignore_patterns("__pycache__", "*.egg-info")
    for name in SOURCES:
        shutil.copytree(ROOT / name, Path("project", name), symlinks=True, ignore=junk)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, "project")
    package = Path("project/src/agentregress")
    expected = {
        Path(folder, name).relative_to(package.parent).as_posix()
        for folder, _, names in os.walk(package, followlinks=True)
        for name in names
    }
    build = "from setuptools import build_meta; build_meta.build_wheel('../dist')"
    subprocess.run([sys.executable, "-c", build], cwd="project", check=True, capture_output=True)
    [wheel] = Path("dist").glob("*.whl")
    with ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected
        archive.extractall("installed")

    code = "import agentregress.cli as cli; print(cli.__file__); cli.main()"
    environment = os.environ | {"PYTHONPATH": str(Path("installed").resolve())}
    done = subprocess.run(
        [sys.executable, "-c", code, "init", "new"], env=environment, capture_output=True, text=True
    )
    assert (done.returncode, "/installed/" in done.stdout) == (0, True)
    assert Path("new/policies/support.yaml").exists()
