import os
import shlex
import subprocess
import sys

import pytest

from haulsense.cli.main import main


def invoke_cli(capsys, *arguments):
    """Run the CLI with `arguments`. Return the exit status, standard output and standard error."""
    with pytest.raises(SystemExit) as exit_info:
        main([str(argument) for argument in arguments])
    return exit_info.value.code, *capsys.readouterr()


def run_shell_script(script, directory=None):
    """Run commands from the manual until one fails, and return the exit status."""
    prelude = f'haulsense() {{ {shlex.quote(sys.executable)} -m haulsense "$@"; }}\n'
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    return subprocess.run(["sh", "-ec", prelude + script], cwd=directory, env=environment).returncode
