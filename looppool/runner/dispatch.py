"""The engine's own part in `looppool_spawn`: handing a request to the agent that it names."""

from collections.abc import Generator

from looppool.hookspecs import hookimpl
from looppool.runner.host import SpawnHost
from looppool.runner.vetting import storable
from looppool.types.spawns import SpawnRequest, SpawnResult


@hookimpl(trylast=True)
def looppool_spawn(request: SpawnRequest) -> SpawnResult | None:
    if request.kind != "agent":
        return None
    assert isinstance(request.host, SpawnHost)
    name = request.config["agent"]
    return request.host.play.agent(name if isinstance(name, str) else "command").spawn(request)


@hookimpl(wrapper=True, trylast=True, specname="looppool_spawn")
def looppool_conclude(request: SpawnRequest) -> Generator[None, SpawnResult, SpawnResult]:
    """The innermost wrapper, so that every other one sees a timeout for what it is."""
    result = yield
    assert isinstance(request.host, SpawnHost)
    return request.host.conclude(storable(result, request.role))
