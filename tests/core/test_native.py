"""The package works with whichever versions of its dependencies an installer may choose."""

import json
import subprocess
import sys
import tomllib
from importlib.metadata import requires
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import exchange

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))

# Compiled modules reach librt through a capsule, whose first two members give its ABI and API versions.
WITH_ANOTHER_LIBRT = """
import ctypes, librt.vecs
from ctypes import c_char_p, c_int, c_void_p, py_object, pythonapi
name, version = b"librt.vecs._C_API", ctypes.CFUNCTYPE(c_int)
pythonapi.PyCapsule_GetPointer.argtypes, pythonapi.PyCapsule_GetPointer.restype = [py_object, c_char_p], c_void_p
pythonapi.PyCapsule_New.argtypes, pythonapi.PyCapsule_New.restype = [c_void_p, c_char_p, c_void_p], py_object
real = (version * 2).from_address(pythonapi.PyCapsule_GetPointer(librt.vecs._C_API, name))
other = (version * 2)(*real)
other[{member}] = version(lambda: 0)
librt.vecs._C_API = pythonapi.PyCapsule_New(ctypes.addressof(other), name, None)

from exchange.cli.main import main
main()
"""


@pytest.mark.skipif(exchange.INTERPRETED_BECAUSE is not None, reason="it needs the compiled core")
@pytest.mark.parametrize("member", [0, 1], ids=["another ABI", "an older API"])
def test_a_librt_that_the_build_cannot_use_leaves_the_core_interpreted(member):
    words = ["-c", WITH_ANOTHER_LIBRT.format(member=member), "run", "seattle", "--set", "steps=5", "--json"]
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "compiled for another version of librt" in done.stderr
    assert json.loads(done.stdout) == exchange.run("seattle", set={"steps": 5}).to_json()


def allowed(name, lines):
    return next(each.specifier for each in map(Requirement, lines) if each.name == name)


def test_the_build_takes_one_release_of_mypy_and_asks_for_its_librt():
    assert list(allowed("mypy", PROJECT["build-system"]["requires"]).filter(["2.4", "2.5", "2.6"])) == ["2.5"]
    assert allowed("librt", PROJECT["project"]["dependencies"]) == allowed("librt", requires("mypy"))


def test_paho_stays_at_releases_whose_private_attributes_are_known():
    assert list(allowed("paho-mqtt", PROJECT["project"]["dependencies"]).filter(["2.1", "2.2", "2.3"])) == [
        "2.1",
        "2.2",
    ]
