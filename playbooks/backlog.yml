description: Take each open ticket through `review`, and merge those that pass.
extends: review
vars:
  task: ""  # what holds for every ticket
  tickets: tickets/*.md
  checklist: false  # each top-level box of those files is a ticket
  setup_command: ""
matrix:
  ticket: {glob: "{{ tickets }}", tasks: true, checklist: "{{ checklist is true }}"}
workspace:
  setup: "{{ setup_command | unquoted }}"
  verify: "{{ test_command | unquoted }}"
  merge: squash
  train: true
  on_conflict: implementor

start:
  vars:
    task: |-
      Resolve the ticket {{ ticket }}. {{ task }}

      {{ ticket.text if ticket.text is defined else read(ticket) }}
  to: planner

roles:
  implementor:
    protect: "{{ tickets }}"
    markers:
      "[BLOCKED]":
        to: parked
        means: >-
          Only a person can settle something, and a wrong guess would waste the work. Ask your
          question so that it can be answered without reading anything else.

  parked:
    ask: "{{ message }}"
    pass:
      to: implementor
      vars:  # the reviewers must know the answer too
        task: |-
          {{ task }}

          The implementor asked: {{ replies.implementor.content | shorten(4000) }}
          The user answered: {{ reply.text or "Use your own judgement, and say what you chose." }}
    fail: {to: abort, message: "{{ reply.text or 'It was given up at its question.' }}"}
