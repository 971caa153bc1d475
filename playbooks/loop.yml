description: One prompt, a fresh agent each time, until it is done and a check agrees.
vars:
  task: null
  check_command: ""
budget: {iterations: 20, stall: 3}

roles:
  worker:
    prompt: |
      {% if task_path is string and read is defined and exists is callable and exists(task_path) %}
      Your task is in the file {{ task_path }}, which now reads as follows. If it has boxes, tick
      each there once it is done.

      <task>
      {{ read(task_path) | trim }}
      </task>
      {% else %}
      {{ task }}
      {% endif %}

      This is turn {{ iteration }} of at most {{ max_iterations }}. Each turn starts with no memory,
      so look at what the files already hold, and then do the next piece of the work.
      {% if check_command %}
      When all of it is done, `{{ check_command }}` must pass.
      {% endif %}
      {% if iteration > 1 %}

      <last_turn>
      {{ message | shorten(8000) }}
      </last_turn>
      {% if reply and reply is sameas replies.worker and not reply.marker %}

      That turn gave none of the markers below. No other words or signal can end this loop.
      {% endif %}
      {% endif %}

      {{ markers }}
    permissions: edit
    commands: "{{ check_command or (find_tests() if find_tests is callable else '') }}"
    markers:
      "[COMPLETE]":
        - {when: check_command, to: check, means: All of it is done. Add a summary.}
        - complete
      "[CONTINUE]": {to: worker, means: Work remains. Add what the next turn should know.}
      "[ABORT]": {to: abort, means: It cannot be done. Say why.}
    next:
      warn: The worker gave no marker, so it gets another turn. Only [COMPLETE] ends the loop.
      to: worker

  check:
    run: "{{ check_command | unquoted }}"
    proof: true
    pass: {to: complete, message: "{{ replies.worker.content }}"}
    fail:
      to: worker
      message: |-
        {% if proof.objections | default([]) %}
        It claimed to be done. {{ reply.text }}
        {% else %}
        It claimed to be done, but `{{ check_command }}` failed:
        {{ reply.text }}
        {%- endif %}
