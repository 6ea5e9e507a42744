"""Runs the plugin as a user who has no privileges."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support.programs import BIN, run

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


@pytest.fixture
def users_folder():
    """The programs where `nobody` can run them and write."""
    with tempfile.TemporaryDirectory() as name:
        for program in ("kiln", "kiln-agent"):
            shutil.copy(BIN / program, name)
        os.chown(name, 65534, 65534)
        yield Path(name)


def as_nobody(folder, rule, *words, **options):
    """Runs as `nobody`, with a sudoers file that only this command sees."""
    sudoers = folder / "sudoers"
    sudoers.write_text(f"Defaults !fqdn\n{rule}\n")
    sudoers.chmod(0o440)
    script = 'mount --bind "$0" /etc/sudoers && exec "$@"'
    isolated = ["setsid", "--wait", "unshare", "--mount", "sh", "-c", script, sudoers]
    return run(*isolated, *NOBODY, folder / "kiln", *words, cwd=folder, **options)
