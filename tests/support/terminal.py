"""looppool on a terminal, and what that terminal shows."""

import pexpect
import pyte

from tests.support.project import LOOPPOOL, eventually


class Terminal:
    def __init__(self, project, *args, columns=80, **env):
        self.screen, self.raw = pyte.Screen(columns, 60), b""
        self._stream = pyte.ByteStream(self.screen)
        env = project.env | {"TERM": "xterm-256color"} | env
        self.child = pexpect.spawn(
            LOOPPOOL[0], [*LOOPPOOL[1:], *args], cwd=project.path, env=env, dimensions=(60, columns)
        )

    @property
    def text(self):
        try:
            while chunk := self.child.read_nonblocking(65536, timeout=0):
                self.raw += chunk
                self._stream.feed(chunk)
        except (pexpect.TIMEOUT, pexpect.EOF):
            pass
        return "\n".join(row.rstrip() for row in self.screen.display).strip()

    def wait_for(self, *words):
        return eventually(lambda: (text := self.text) and all(w in text for w in words) and text)

    def finish(self):
        """Its exit code."""
        eventually(lambda: self.text is not None and self.child.flag_eof)
        return self.child.wait()
