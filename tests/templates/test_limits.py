"""No template runs for ever or fills the memory, and honest ones still render."""

import jinja2
import pytest

from looppool import TemplateError
from looppool.templates import meter
from looppool.templates.renderer import Templates, bare
from looppool.types.source import Source
from looppool.types.text import Diff
from tests.support.inner_pytest import looppool_here

ENDLESS = "{% for a in range(50000) %}{% for b in range(50000) if false %}{% endfor %}{% endfor %}"
FAN = {f"/{n}": f"{{% include '/{n + 1}' %}}" * 2 for n in range(50)} | {"/50": ""}
TOO_LONG = r"limit of [\d,]+ steps \(loop over less"
TOO_LARGE = r"p.yml:\d+: a value is too large for the limit of .* use `\| shorten`"


def render(text, **names):
    return Templates(Source(file="p.yml", data={}, places={}, templates=FAN)).text(text, names)


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(meter, "TEMPLATE_STEPS", 60_000)
    monkeypatch.setattr(meter, "VALUE_CHARS", 2**20)


@pytest.mark.parametrize(
    "text",
    [
        ENDLESS,
        "{% macro m(n) %}{% if n %}{{ m(n - 1) ~ m(n - 1) }}{% endif %}{% endmacro %}{{ m(50) }}",
        "{% for x in 'ab' recursive %}{{ loop('ab') if loop.depth < 50 else '' }}{% endfor %}",
        "{% include '/0' %}",
        "{{ [1] | slice(10 ** 12) | select | list }}",
        "{{ ([[1]] * 20000) | sum(start=[]) }}",
        "{% for a in range(9999) if 'y' in big %}{% endfor %}",
        "{% for a in range(9999) if big.count('y') %}{% endfor %}",
        "{% for a in range(9999) if not big[1:] %}{% endfor %}",
        "{% for a in range(9999) if not big | upper %}{% endfor %}",
        "{% set unused %}{% for a in range(9999) %}{{ big }}{% endfor %}{% endset %}",
    ],
)
def test_endless_work_is_stopped(small_limits, text):
    with pytest.raises(TemplateError, match=TOO_LONG):
        render(text, big="x" * 500_000)


@pytest.mark.parametrize(
    "expression",
    [
        "[1] | batch(10 ** 12, 0) | list",
        "'x' | center(10 ** 12)",
        "['x'] | map('center', width=10 ** 12) | list",
        "'x\ny' | indent(10 ** 12)",
        "[[1]] | tojson(10 ** 12)",
        "'%999999999999d' | format(1)",
        "'%*d' % (10 ** 12, 1)",
        "'{:999999999999}'.format(1)",
        "'{:{}}'.format(1, 10 ** 12)",
        "'{0:{w}}'.format(1, w=10 ** 12)",
        "'{v:{w}}'.format_map({'v': 1, 'w': 10 ** 12})",
        "('{0}' * 99999).format(big)",
        "'x'.zfill(10 ** 12)",
        "'\t'.expandtabs(10 ** 9)",
        "big | replace('x', big)",
        "big.translate({120: big})",
        "big | join(big)",
        "big.join(big)",
        "big | wordwrap(1, wrapstring=big)",
        "1 | round(-(10 ** 12))",
        "lipsum(10 ** 12)",
        "9 ** (9 ** 12)",
        "'x' * 10 ** 12",
        "[big] * 99999",
        "range(99999) | map('center', 10 ** 7) | list",
    ],
)
def test_a_huge_value_is_refused_before_it_is_made(expression):
    with pytest.raises(TemplateError, match=TOO_LARGE):
        render("{{ " + expression + " }}", big="x" * 10**6)


@pytest.mark.parametrize(
    ("first", "doubled"),
    [
        ("'x'", "n.v ~ n.v"),
        ("'x'", "n.v + n.v"),
        ("'x'", "'%s%s' % (n.v, n.v)"),
        ("'x'", "[n.v, n.v] | join"),
        ("'x'", "n.v | replace('x', 'xx')"),
        ("[1]", "n.v + n.v"),
        ("1", "[n.v, n.v]"),
        ("1", "{'a': n.v, 'b': n.v}"),
        ("1", "dict(a=n.v, b=n.v)"),
        ("1", "namespace(a=n.v, b=n.v)"),
        ("3", "n.v * n.v"),
    ],
)
def test_a_value_that_doubles_in_a_loop_is_refused(small_limits, first, doubled):
    loop = "{% for _ in range(23) %}{% set n.v = " + doubled + " %}{% endfor %}"
    with pytest.raises(TemplateError, match=TOO_LARGE):
        render("{% set n = namespace(v=" + first + ") %}" + loop)


@pytest.mark.parametrize(
    "keys",
    [
        "pass: {to: a, vars: {v: '{{ v ~ v }}'}}",
        "pass: {to: a, vars: {v: '{{ [v, v] }}'}}",
        "pass: {to: a, vars: {v: ['{{ v }}', '{{ v }}']}}",
        "let: {w: v + v}, pass: {to: a, vars: {v: '{{ w }}'}}",
    ],
)
def test_a_variable_that_doubles_fails_the_play(project, small_limits, keys):
    roles = f"roles: {{a: {{run: 'true', fail: complete, {keys}}}}}"
    result = project.play(f"vars: {{v: {'x' * 100_000}}}\nbudget: {{iterations: 6}}\n{roles}")
    assert result.outcome == "failed" and ".yml:3: a value is too large" in result.reason


def test_an_endless_prompt_fails_the_play_at_its_line(project):
    project.write("a.j2", f"Go.\n{ENDLESS}")
    result = project.play("roles:\n  a: {template: a.j2}", replies={"a": "Done"})
    assert "a.j2:2: the template takes more than the limit of 5,000,000 steps" in result.reason


def test_a_macro_that_calls_itself_is_told_so():
    with pytest.raises(TemplateError, match="lead back to itself"):
        render("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}")


def test_check_ends_whatever_the_templates_would_do(project):
    for n in range(50):
        project.write(f"{n}.j2", f"{{% include '{n + 1}.j2' %}}" * 2)
    project.write("50.j2", "{{ [1] | slice(1000000000000) | list | length }}")
    project.write("p.yml", f"roles:\n  a: {{template: 0.j2}}\n  b: {{template: '{ENDLESS}'}}")
    done = looppool_here(project, "check", "p.yml")
    assert "p.yml:3: the template takes more than the limit" in done.err


def test_large_and_honest_templates_render():
    files, diff = [f"src/{n}.py" for n in range(100_000)], Diff("+ a line\n" * 600_000)
    listing = "{% for f in files %}{{ f | upper }} of {{ files | length }}\n{% endfor %}"
    assert render(listing, files=files).endswith("SRC/99999.PY of 100000\n")
    assert render("{{ diff | replace('+', '-') | indent(1) }}", diff=diff).count("-") == 600_000
    gathering = (
        "{% set n = namespace(new=[]) %}"
        "{% for f in files[:3000] if f in files and f not in n.new %}"
        "{% set n.new = n.new + [f] %}{% endfor %}{{ n.new | length }}"
    )
    assert render(gathering, files=files) == "3000"


@pytest.mark.parametrize(
    "text",
    [
        "{% for a, b in ['ab', 'cd'] | reverse %}{{ loop.cycle(a, b) ~ loop.length }}{% endfor %}",
        "{% for x in [[1], [2]] recursive %}{{ loop(x) if x is iterable else x }}{% endfor %}",
        "{% macro m() %}{{ caller(1) }}{% endmacro %}{% call(n) m() %}{{ n % 2 }}{% endcall %}",
        "{% filter upper %}a{% endfilter %}{% set b | replace('b', 'c', 1) %}bb{% endset %}{{ b }}",
        "{% autoescape true %}{% set a = '<' %}{{ a ~ (a | safe) }}{% endautoescape %}",
        "{{ '-'.join('ab' | map('upper')) }} {{ '{0:>3}{0}'.format(1) }} {{ '%(a)s' % {'a': 1} }}",
        "{{ [[1], [2]] | sum(start=[]) }} {{ [1, 2] | select('in', [2]) | list }} {{ 1 < 2 < 3 }}",
        "{{ [1] | batch(10 ** 12) | list }} {{ 2 ** 1024 }} {{ (gone | default('abc'))[1:] }}",
    ],
)
def test_the_limits_change_no_result(text):
    assert render(text) == jinja2.Template(text).render()


@pytest.mark.parametrize(
    ("text", "inside"),
    [
        (" {{- a -}}\n", " a "),
        ("{{ {'a': {'b': 1}}}}", " {'a': {'b': 1}}"),
        ("{{ a }}{{ b }}", None),
        ("{{ a }} }}", None),
        pytest.param("{{" + "}" * 500_000 + " a", None, id="many braces"),
        pytest.param("{{ a }" + "}" * 500_000 + " }}", None, id="many braces inside"),
    ],
)
def test_only_a_lone_expression_loses_its_braces(text, inside):
    assert bare(text) == (inside or text)


@pytest.mark.parametrize(
    "expression",
    [
        "'%%%*d' % (14, n)",
        "'%{:>{}}'.format(n, 14)",
        "'%{0:>{1}}'.format(n, 14)",
        "'%{n:>{width}}'.format(n=n, width=14)",
    ],
)
def test_a_large_number_in_a_format_is_not_taken_for_its_width(expression):
    assert render("{% set n = 10 ** 12 %}{{ " + expression + " }}") == "% 1000000000000"
