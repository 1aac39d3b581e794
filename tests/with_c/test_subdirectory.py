"""The project under an app's add_subdirectory, as Android Studio configures it."""

import json
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
APP = """
cmake_minimum_required(VERSION 3.20)
project(app LANGUAGES CXX)
add_compile_options(-ffast-math)
if(WITH_OPS)
  add_subdirectory(${WITH_OPS} ops)
endif()
add_library(app app.cc)
"""


@pytest.fixture
def configure(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(APP)
    (tmp_path / "app.cc").touch()

    def configure(*options):
        """Each source's compiler arguments. Calls share a cache, as an IDE's do."""
        command = ["cmake", "-S", tmp_path, "-B", tmp_path / "build", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
        subprocess.run([*command, *options], check=True)
        entries = json.loads((tmp_path / "build" / "compile_commands.json").read_text())
        return {entry["output"]: entry["command"].split() for entry in entries}

    return configure


def last_of(arguments, *starts):
    return [argument for argument in arguments if argument.startswith(starts)][-1]


@pytest.mark.parametrize("kind", ["", "Debug", "Release"])
def test_we_are_optimised_and_the_app_keeps_its_flags(configure, kind):
    alone = configure(f"-DCMAKE_BUILD_TYPE={kind}", "-DCMAKE_CXX_FLAGS=-O0 -fno-exceptions -fno-rtti")
    configure(f"-DWITH_OPS={ROOT}")
    # What went into the cache shows only the next time.
    together = configure()
    assert {name: together.pop(name) for name in alone} == alone
    assert any("kernels" in name for name in together)
    for arguments in together.values():
        assert last_of(arguments, "-O") == "-O2"
        for feature, wanted in [("fast-math", "-fno-"), ("exceptions", "-f"), ("rtti", "-f")]:
            assert last_of(arguments, f"-f{feature}", f"-fno-{feature}") == wanted + feature


def test_32_bit_x86_gets_advice(configure, capfd):
    with pytest.raises(subprocess.CalledProcessError):
        configure(f"-DWITH_OPS={ROOT}", "-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_SYSTEM_PROCESSOR=i686")
    assert 'abiFilters += listOf("arm64-v8a", "armeabi-v7a", "x86_64")' in capfd.readouterr().err
