"""A `metric` role's spawn, and the measurement with which a play that has one ends.

The runner measures, so nothing that an agent says or leaves in its folder counts. No number is
remembered until the spawn has ended, so after a kill it is simply made again.
"""

from statistics import median

from msgspec.structs import replace

from looppool.playbook.values import settle_metric
from looppool.rules import metric
from looppool.runner.benchmark import Benchmark, NoNumber
from looppool.runner.commands import CommandFailed
from looppool.runner.host import SpawnHost
from looppool.runner.lane import Lane
from looppool.runner.request import bare_request, fill_prompt
from looppool.types.outcomes import Ending
from looppool.types.playbook import MetricKeys, Role
from looppool.types.records import Measured, Measuring
from looppool.types.spawns import SpawnRequest, SpawnResult
from looppool.types.text import listed
from looppool.types.tries import Measurement


def keys_of(lane: Lane, role: Role) -> MetricKeys:
    names = lane.names(role)
    return settle_metric(role, lane.playbook.source, lambda value: lane.value(value, names))


def run_command(lane: Lane, role: Role, request: SpawnRequest, host: SpawnHost) -> SpawnResult:
    """Plugins are offered the spawn as a whole, and the host measures if none takes it."""
    keys = keys_of(lane, role)
    standing = lane.state.tries.standing or Measurement(better=keys.better)
    known = replace(standing, better=keys.better, value=None, is_gain=False, runs=0)
    host.measure = lambda: _measure(lane, Benchmark(lane, role, request, keys), known, host)
    result: SpawnResult = lane.play.run.hook.looppool_spawn(request=request)
    return result if result.metric or result.interrupted else _answered(result, keys, known)


def _measure(lane: Lane, benchmark: Benchmark, known: Measurement, host: SpawnHost) -> SpawnResult:
    try:
        found, text = _against_the_kept(lane, benchmark, known, host)
    except CommandFailed as failure:
        return SpawnResult("", -1, failure.ending.reason, interrupted=True)
    except NoNumber as error:
        whose = "these files" if error.is_new else "the kept files, so nothing can be compared"
        found, text = known, f"The command gives no number for {whose}: {error}"
    found = replace(found, runs=benchmark.runs, unit=benchmark.unit or "")
    if not lane.state.tries.was_measured and benchmark.scripts:
        text += f"\nThese are always run as they were at the start: {listed(benchmark.scripts)}."
        text += " `scripts` adds to them, and `may_change` frees one."
    if benchmark.edited:
        text += f"\nThe change to {listed(benchmark.edited)} is not measured."
    data = _data(found) | {"scripts": benchmark.scripts, "edited": benchmark.edited}
    error_text = None if found.is_gain else "no gain"
    return SpawnResult(text, int(not found.is_gain), error_text, data=data, metric=found)


def _against_the_kept(
    lane: Lane, benchmark: Benchmark, known: Measurement, host: SpawnHost
) -> tuple[Measurement, str]:
    """Measure the files beside those that were last kept. Returns the numbers, and the reply."""
    tries, keys = lane.state.tries, benchmark.keys
    edits = lane.play.files.versions(tries.rival).edits
    is_same = not edits
    if is_same and known.best is not None:
        said = f"Nothing has changed, so it is still {known.shown(known.best)}."
        return replace(known, value=known.best), said
    with benchmark.samplers(tries.rival) as (new, kept):
        host.begin()  # the wait for another play's measurement was no work
        if is_same:
            value = best = median(new() for _ in range(keys.repeats))
        else:
            comparison = metric.judge(keys, new, kept, known.best)
            value, kept_value = comparison.medians
            best = comparison.kept_number(known.best)
    start = known.start if tries.gains and tries.rival else best
    found = replace(known, value=value, best=best, start=start, unit=benchmark.unit or "")
    if is_same:
        source = f", by lines such as {benchmark.line!r}" if benchmark.line.count(" ") > 1 else ""
        return found, f"The files measure {found.shown(value)}{source}."
    verdict = "Better" if comparison.is_gain else "No better"
    if len(comparison.new) > 1:
        verdict += " beyond the noise"
    said = f"{verdict}: {found.change(kept_value, value)}."
    if comparison.is_gain and (inputs := listed(benchmark.inputs_among(edits))):
        said += f"\nThe benchmark names {inputs}. If that is its input, list it under `scripts`."
    return replace(found, is_gain=comparison.is_gain), said


def _answered(result: SpawnResult, keys: MetricKeys, known: Measurement) -> SpawnResult:
    """A plugin or a script has answered for the command. With `data`, it is taken at its word.

    Otherwise its number is compared with the best as if there were no noise, or is the start.
    """
    if isinstance(result.data, dict):
        numbers = {name: result.data.get(name) for name in ("value", "best", "start")}
        numbers = {name: n for name, n in numbers.items() if isinstance(n, int | float)}
        found = replace(known, is_gain=result.ok, **numbers)
    elif result.ok and (reading := metric.last_number(result.output)):
        value, is_first = reading.number, known.best is None
        found = replace(known, best=value, start=value, unit=reading.unit) if is_first else known
        is_gain = known.best is not None and metric.beats(keys, value, known.best)
        found = replace(found, value=value, is_gain=is_gain)
    else:
        found = known
    data = {"scripts": [], "edited": []} | _data(found)
    data |= result.data if isinstance(result.data, dict) else {}
    if result.ok and not found.is_gain:
        result = replace(result, exit_code=1, error="no gain")
    return replace(result, data=data, metric=found)


def _data(found: Measurement) -> dict[str, object]:
    return {"value": found.value, "best": found.best, "start": found.start, "unit": found.unit}


def measure_against_start(lane: Lane, role: Role) -> Ending | None:
    """Measure a completed play's files against its start, afresh. Returns any interruption."""
    if not lane.play.files.versions().edits:
        return None
    role = lane.role(role.name)
    names, keys = lane.names(role), keys_of(lane, role)
    request, _ = bare_request(lane, role, 0, names)
    fill_prompt(request, lane, role, names, ())
    benchmark, final = Benchmark(lane, role, request, keys), Measurement(better=keys.better)
    lane.write(Measuring())
    try:
        with benchmark.samplers(None) as (new, start):
            comparison = metric.compare(keys, new, start)
    except CommandFailed as failure:
        return failure.ending
    except NoNumber as error:
        lane.warn(f"the last measurement, against the start, failed: {error}")
    else:
        value, first = comparison.medians
        final = replace(final, value=value, best=first, start=first, is_gain=comparison.is_gain)
    lane.write(Measured(final=replace(final, runs=benchmark.runs, unit=benchmark.unit or "")))
    return None
