"""What waiting can heal is waited out, and the rest stops at once."""

import time

from temporalio.service import RPCStatusCode

ONE_STEP = "roles: {first: {prompt: Work}}\n"


def test_a_refused_key_stops_a_client_and_a_worker_and_the_play_goes_on(team, gateway):
    team.commit(ONE_STEP + "matrix: {item: [a, b]}")
    hold = team.hold("a-first", "accepted")
    team.worker("accepted")
    team.address = gateway.address
    refused = team.worker("refused", "--task-queue", "another")
    client = team.play()
    team.wait_for("a-first accepted")
    team.eventually(lambda: team.server.is_polled("another"))

    gateway.answer_with(RPCStatusCode.UNAUTHENTICATED)
    code, _, said = team.finish(client)

    assert code == 4 and "TEMPORAL_API_KEY" in said and "`looppool resume` follows them" in said
    assert refused.wait() == 2 and "TEMPORAL_API_KEY" in team.log("refused")
    assert "Traceback" not in said + team.log("refused")
    gateway.answer_with(None)
    hold.unlink()
    assert team.cli("resume")[0] == 0
    assert sorted(team.spawns()) == ["a-first accepted", "b-first accepted"]


def test_a_server_that_is_down_is_waited_for_by_a_start_a_stop_and_a_worker(team, gateway):
    team.commit(ONE_STEP)
    team.hold("it-first", "patient")
    team.address = gateway.address
    worker = team.worker("patient", hears_soon=True)
    team.eventually(team.server.is_polled)
    hook, gate = team.folder / "origin/hooks/post-receive", team.folder / "gate"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\nrm $0; touch {gate}; while [ -e {gate} ]; do sleep 0.05; done")
    hook.chmod(0o755)

    def sit_through_an_outage(then):
        gateway.answer_with(RPCStatusCode.DEADLINE_EXCEEDED)  # the SDK does not retry this one
        then()
        assert any("cannot be reached for now" in line for line in client.stderr)
        gateway.answer_with(None)

    client = team.play()
    team.eventually(gate.exists)  # it has checked the server, and has not yet started the play
    sit_through_an_outage(gate.unlink)
    team.wait_for("it-first patient")
    sit_through_an_outage(lambda: team.start("stop", "--now"))
    _, result, _ = team.finish(client)

    assert result["plays"][0]["outcome"] == "interrupted" and worker.poll() is None


def test_a_play_on_a_worker_waits_out_an_outage_of_its_agent_and_obeys_until(team):
    team.commit("budget: {failures: 1}\n" + ONE_STEP)
    (team.folder / "outage-it-first").touch()
    # The client's clock is a day behind, so that the moment which it names is past for the worker.
    (team.folder / "sitecustomize.py").write_text(
        "import time\nreal = time.time\ntime.time = lambda: real() - 86400"
    )
    team.worker("one")
    until = time.strftime("%H:%M", time.gmtime(time.time() - 3600))
    behind = {"PYTHONPATH": str(team.folder), "TZ": "UTC"}

    code, _, said = team.finish(team.play("--until", until, env=behind))
    assert (code, team.spawns()) == (3, []) and "the run's --until" in said

    code, _, _ = team.cli("resume")
    assert (code, team.spawns()) == (0, ["it-first one"] * 2)
