description: One prompt, a fresh agent each time, until it is done and a check agrees.
vars:
  task: null
  check_command: ""
budget: {iterations: 20, stall: 3}

roles:
  worker:
    prompt: |
      {{ task }}

      This is turn {{ iteration }} of at most {{ max_iterations }}. Each turn starts with no memory,
      so look at what the files already hold, and then do the next piece of the work.
      {% if iteration > 1 %}

      <last_turn>
      {{ message | shorten(8000) }}
      </last_turn>
      {% endif %}

      {{ markers }}
    permissions: edit
    allow: "{{ ['Bash(%s)' % check_command] if check_command else [] }}"
    markers:
      "[COMPLETE]":
        - {when: check_command, to: check, means: All of it is done. Add a summary.}
        - complete
      "[CONTINUE]": {to: worker, means: Work remains. Add what the next turn should know.}
      "[ABORT]": {to: abort, means: It cannot be done. Say why.}
    next: worker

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
