"""`run` roles: a command for the shell, whose output is the reply."""

from looppool import SpawnRequest, SpawnResult, hookimpl


@hookimpl(trylast=True)
def looppool_spawn(request: SpawnRequest) -> SpawnResult | None:
    if request.kind != "run":
        return None
    is_parsed = request.config["schema"] is not None  # stderr would spoil the JSON
    return request.host.run(["/bin/sh", "-c", request.prompt], merge_stderr=not is_parsed)
