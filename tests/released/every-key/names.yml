vars: {colour: red}
budget: {iterations: 7}
defaults: {permissions: edit}
roles:
  first:
    prompt: "{{ task }} in {{ colour }}; no reply: {{ reply is none }}; {{ markers }}"
    schema: {type: object}
    markers:
      "[GO]": {to: second, message: Handed over, means: it is time to go}
    next: second
  second:
    prompt: |
      message={{ message }} iteration={{ iteration }} max_iterations={{ max_iterations }};
      spent={{ spent.cost }} {{ spent.tokens }} {{ spent.time >= 0 }};
      text={{ reply.text }};
      marker={{ reply.marker }} content={{ reply.content }};
      data={{ reply.data | tojson }} ok={{ reply.ok }} exit_code={{ reply.exit_code }};
      session_id={{ reply.session_id is defined }} tool_history={{ reply.tool_history | length }};
      replies={{ replies.first.ok }} {{ replies.second }};
    next: complete
