import os

from looppool.system import keeper


def test_a_python_whose_posix_spawn_has_no_setsid_still_starts_a_session(monkeypatch):
    def unavailable(*args, **options):
        raise NotImplementedError("posix_spawnp: setsid unavailable on this platform")

    monkeypatch.setattr(os, "posix_spawnp", unavailable)
    ours, theirs = os.pipe()
    pid = keeper._spawn(["/bin/sh", "-c", "echo $WORD; exit 3"], {"WORD": "Hi"}, [theirs] * 3)
    os.close(theirs)
    with open(ours) as output:
        assert output.read() == "Hi\n" and os.getpgid(pid) == pid
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 3
