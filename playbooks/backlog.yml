description: Take each ticket file through `review`, and merge those that pass.
extends: review
vars:
  task: ""  # what holds for every ticket
  tickets: tickets/*.md
  setup_command: ""
matrix:
  ticket: {glob: "{{ tickets }}"}
workspace:
  setup: "{{ setup_command | unquoted }}"
  verify: "{{ test_command | unquoted }}"
  merge: squash
  on_conflict: implementor

start:
  vars: {task: "Resolve the ticket {{ ticket }}. {{ task }}\n\n{{ read(ticket) }}"}
  to: planner

roles:
  implementor:
    protect: "{{ tickets }}"
