"""The runner's own spawn hooks, which hand a request to its agent and conclude the result."""

from collections.abc import Generator

from msgspec.structs import replace

from looppool.errors import LooppoolError
from looppool.hookspecs import hookimpl
from looppool.runner.host import SpawnHost, agent_name
from looppool.types.spawns import SpawnRequest, SpawnResult


@hookimpl(trylast=True)
def looppool_spawn(request: SpawnRequest) -> SpawnResult | None:
    """Hand a request that no plugin has taken to the agent that it names, or measure for it."""
    assert isinstance(request.host, SpawnHost)
    if request.kind != "agent":
        return request.host.measure() if request.host.measure else None
    name = agent_name(request)
    agent, ready = request.host.play.agent(name), request.host.play.run.ready_agents

    def has_vanished() -> bool:
        """An agent that was there earlier in the run may be in the middle of an update."""
        return name in ready and bool(agent.obstacle(request.env))

    if request.access.sandbox:
        if why := agent.sandbox_obstacle(request.env):
            if has_vanished():
                return SpawnResult("", -1, why, cost_usd=0.0, tokens=0, outage=True)
            raise LooppoolError(f"{request.role} cannot be confined, since {why}")
        request.host.confines_programs = not agent.has_own_sandbox
    result = agent.spawn(request)
    if isinstance(result, SpawnResult) and result.fatal:
        is_missing = result.exit_code == -1 and has_vanished()
        return replace(result, fatal=False, outage=True) if is_missing else result
    ready.add(name)
    return result


@hookimpl(wrapper=True, trylast=True, specname="looppool_spawn")
def looppool_conclude(request: SpawnRequest) -> Generator[None, SpawnResult | None, SpawnResult]:
    """This is the innermost wrapper, so that every other one sees a timeout for what it is."""
    if (result := (yield)) is None:
        raise LooppoolError(f"no plugin gave a result for {request.role!r} (is one turned off?)")
    assert isinstance(request.host, SpawnHost)
    return request.host.conclude(result)
