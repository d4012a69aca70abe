import shutil
import subprocess

import pytest


@pytest.fixture
def tool():
    """Runs another program, and returns what it printed."""
    def run(*command, **options):
        if not shutil.which(str(command[0])):
            pytest.skip(f"{command[0]} is not installed")
        return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE,
                              text=True, **options).stdout
    return run
