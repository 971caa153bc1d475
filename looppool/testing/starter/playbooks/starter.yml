description: Make a change, test it, and have it reviewed.

# Names for templates. Give another value with -e, as in -e check='npm test'.
vars:
  task: null # null makes it required
  check: pytest -q

# A play ends as `exhausted` rather than enter a role a sixth time, or spawn an agent past $5.
budget: {iterations: 5, cost: 5}

# The first role starts. Each role says which one follows it.
roles:
  # `template` or `prompt` makes a role an agent.
  implementor:
    template: ../prompts/starter/implementor.md.j2
    session: live # one conversation, so it remembers its earlier turns
    permissions: edit # the default is read; shell allows any command
    commands: "{{ check }}" # it may run this, with other arguments too
    next: tests

  # `run` makes it a shell command, which passes on exit code 0.
  tests:
    run: "{{ check | unquoted }}"
    pass: reviewer
    fail:
      to: implementor
      message: "`{{ check }}` fails:\n{{ reply.text | shorten(4000) }}"

  # A line of the reply must begin with one of the markers, or the role is asked again.
  reviewer:
    template: ../prompts/starter/reviewer.md.j2
    markers:
      "[APPROVE]":
        means: The change does all of the task, and nothing else. Sum it up.
        to: complete
      "[REVISE]":
        means: Something must change. Say exactly what.
        to: implementor # what follows the marker is its `message`
