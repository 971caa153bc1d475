description: Apply one instruction to many files, checking and merging each by itself.
vars:
  task: null           # the instruction
  files: null          # a glob
  check_command: null  # finds the file in $FILE
  setup_command: ""
matrix:
  file: {glob: "{{ files }}"}
workspace:
  setup: "{{ setup_command | unquoted }}"
  verify: export FILE={{ file }}; {{ check_command | unquoted }}
  merge: squash
  train: true
  on_conflict: migrator
budget: {iterations: 3}

roles:
  migrator:
    prompt: |
      Apply this instruction to {{ file }}:

      {{ task }}

      Other agents have the other files, so change no more of those than this one needs.
      Your work will be checked by `{{ check_command }}`, with FILE={{ file }}.
      That variable is set for you too, so you may run the check just as it is written here.
      {% if replies.check and not replies.check.ok %}

      That check fails on the work so far:
      {{ message | shorten(8000) }}
      {% endif %}

      {{ markers }}
    permissions: edit
    commands: "{{ check_command }}"
    env: {FILE: "{{ file }}"}
    markers:
      "[READY]": {to: check, means: The file is ready for the check.}
      "[ABORT]": {to: abort, means: The instruction cannot be applied to it. Say why.}
    next: check

  check:
    run: "{{ check_command | unquoted }}"
    env: {FILE: "{{ file }}"}
    proof: {may_change: "{{ file }}"}
    pass: {to: complete, message: "{{ file }} passes the check."}
    fail: migrator
