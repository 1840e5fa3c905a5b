"""Isolated virtual environments for installation tests."""

import os
import subprocess
import sys
import venv
from pathlib import Path

REPOSITORY_ROOT = Path(__file__).resolve().parent.parent


def run_pip(*arguments, variables=None):
    command = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check", *arguments]
    subprocess.run(command, env=os.environ | (variables or {}), check=True)


def build_wheel(directory, variables=None):
    run_pip("wheel", "--no-deps", "--wheel-dir", directory, REPOSITORY_ROOT, variables=variables)
    (wheel,) = directory.glob("*.whl")
    return wheel


class VirtualEnvironment:
    """Virtual environment without pip, so it contains only the requested packages."""

    def __init__(self, directory):
        venv.create(directory, symlinks=True)
        self.directory = directory

    def install_packages(self, *arguments, variables=None):
        run_pip("--python", self.directory / "bin/python", "install", *arguments, variables=variables)

    def run_program(self, program, *arguments):
        command = [self.directory / "bin" / program, *arguments]
        return subprocess.run(command, cwd=self.directory, capture_output=True, text=True, check=False)

    def check_output(self, program, *arguments):
        result = self.run_program(program, *arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def has_module(self, module):
        return self.run_program("python", "-c", f"import {module}").returncode == 0
