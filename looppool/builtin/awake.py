"""Keeping the machine from going to sleep while a run works, or waits for a usage limit.

A shell in a session of its own starts the system's tool, and waits for the end of a pipe from the
runner. That comes however the runner dies, and the shell then kills its whole group. Nothing waits
for the tool, so a run goes on alike if it hangs or refuses.
"""

import os
import shutil
import signal
import subprocess
import sys

from looppool import hookimpl

_CAFFEINATE = "caffeinate -i cat"
# Only newer versions can ask for a password, and only they know the flag that forbids it.
# A remote login may not block sleep, but anyone may keep the machine from counting as idle.
_INHIBIT = """
    quiet=$(systemd-inhibit --help | grep -o -e --no-ask-password)
    for what in sleep idle; do
        systemd-inhibit $quiet --what=$what --who=looppool --why='A run is working' cat && break
    done
"""
_SYSTEM_BUS = "unix:path=/run/dbus/system_bus_socket"


class Awake:
    _shell: "subprocess.Popen[bytes] | None" = None

    @hookimpl
    def looppool_run_start(self) -> None:
        if not (command := _command()):
            return
        # A background job's stdin would be /dev/null, so it gets the pipe by another number.
        script = f"exec 3<&0; ({command}) <&3 & read line; kill -s KILL 0"
        null = subprocess.DEVNULL
        try:
            self._shell = subprocess.Popen(
                ["/bin/sh", "-c", script],
                stdin=subprocess.PIPE,
                stdout=null,
                stderr=null,
                start_new_session=True,
            )
        except OSError as error:
            print(f"warning: the machine cannot be kept awake: {error.strerror}", file=sys.stderr)

    @hookimpl
    def looppool_run_end(self) -> None:
        if shell := self._shell:
            if shell.poll() is None:  # a fork of this process may hold the pipe open too
                os.killpg(shell.pid, signal.SIGKILL)
            shell.communicate()


def _command() -> str | None:
    """Return a command that keeps the machine awake until its stdin ends, if there is one."""
    if sys.platform == "darwin":
        return _CAFFEINATE if shutil.which("caffeinate") else None
    return _INHIBIT if _may_have_system_bus() and shutil.which("systemd-inhibit") else None


def _may_have_system_bus() -> bool:
    """A container often has the tool, but no bus for it to ask."""
    kind, _, place = os.environ.get("DBUS_SYSTEM_BUS_ADDRESS", _SYSTEM_BUS).partition("=")
    return kind != "unix:path" or os.path.exists(place.partition(",")[0])
