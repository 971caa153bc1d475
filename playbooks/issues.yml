description: Take each open GitHub issue with a label through `review`, and open a pull request.
extends: review
vars:
  task: ""         # what holds for every issue
  label: looppool
  base: ""         # the branch that pull requests go to; default: the repository's own
  remote: origin
  setup_command: ""

matrix:
  issue:
    tasks: true
    run: |
      set -e
      list() { gh api --paginate -X GET -f per_page=100 "$@"; }
      base={{ base }}
      base=${base:-$(gh api 'repos/{owner}/{repo}' --jq .default_branch)}
      git merge-base --is-ancestor HEAD "refs/remotes/{{ remote }}/$base" || {
        echo "Pull requests would hold commits that {{ remote }}/$base lacks." >&2
        echo "Push them, check out $base, or give another branch with -e base=BRANCH." >&2
        exit 1
      }
      # An issue is a prompt, so it must come from somebody who could push the change anyway.
      writers=$(list 'repos/{owner}/{repo}/collaborators' -f permission=push \
        --jq '.[] | select(.permissions.push) | .login')
      # The list has pull requests too, and some forges pass over a label that they do not know.
      export LABEL={{ label }}
      issues=$(list 'repos/{owner}/{repo}/issues' -f state=open -f labels="$LABEL" --jq '
        .[] | select(.pull_request == null)
        | select(any(.labels[]; (.name | ascii_downcase) == (env.LABEL | ascii_downcase)))
        | .needs = [.body // "" | scan("(?i)(?:depends on|blocked by)(?:(?:\\W|and)*#\\d+)+")
          | scan("\\d+")]
        | "\(.number) \(.user.login) \({number, title, body, needs} | tojson)", .needs[]')
      # An issue that is needed, but not listed, has a line with only its number.
      printf '%s\n' "$issues" | LC_ALL=C sort -r | awk 'NF && !seen[$1]++' |
      while read -r number author issue; do
        if [ "$issue" ] && ! printf '%s\n' "$writers" | grep -Fqx -- "$author"; then
          echo "issue $number is left out, since $author has no write access" >&2
          continue
        fi
        # One that has a pull request is not played, and frees no other until its merge is here.
        merge=$(gh api -X GET 'repos/{owner}/{repo}/pulls' -f state=all \
          -F "head={owner}:looppool/issue-$number" </dev/null \
          --jq '.[0] // empty | (select(.merged_at) | .merge_commit_sha) // "none"')
        if [ -z "$merge" ]; then
          printf '%s\n' "$issue"
        elif [ "$merge" = none ]; then
          [ -z "$issue" ] || echo "{\"number\": $number, \"status\": \"deferred\"}"
        elif git merge-base --is-ancestor "$merge" HEAD 2>/dev/null; then
          echo "{\"number\": $number, \"status\": \"merged\"}"
        else
          echo "issue $number is merged, but not here (git pull, with the whole history)" >&2
          echo "{\"number\": $number, \"status\": \"deferred\"}"
        fi
      done

# Only the matrix and `publish` may use the forge. With no configuration, gh finds no stored login.
defaults:
  env:
    GH_TOKEN: null
    GITHUB_TOKEN: null
    GH_ENTERPRISE_TOKEN: null
    GITHUB_ENTERPRISE_TOKEN: null
    GH_CONFIG_DIR: /nonexistent

workspace:
  branch: looppool/issue-{{ issue.id }}
  # The agent's own words stay out of this, since a forge would obey a "fixes #9" among them.
  commit: "{{ issue.title | truncate(72) }}\n\nCloses #{{ issue.id }}"
  # `setup` may run the agent's code too, as a package's install script does.
  setup: |-
    {% if setup_command -%}
    unset GH_TOKEN GITHUB_TOKEN GH_ENTERPRISE_TOKEN GITHUB_ENTERPRISE_TOKEN
    export GH_CONFIG_DIR=/nonexistent
    {{ setup_command | unquoted }}
    {%- endif %}
  publish: |
    set -e
    {% set body %}{% include "../prompts/issues/pull_request.md.j2" %}{% endset -%}
    branch=$(git branch --show-current) base={{ base }}
    pull=$(gh api -X GET 'repos/{owner}/{repo}/pulls' -f state=all -F "head={owner}:$branch" \
      --jq '.[0].html_url // empty')
    state=$(gh api 'repos/{owner}/{repo}/issues/{{ issue.id }}' --jq .state)
    [ "$pull" ] || [ "$state" = open ] || {
      echo "Issue {{ issue.id }} was closed meanwhile. To publish it, reopen it and resume."
      exit 1
    }
    # A hook may run the tests, and would give them the token.
    git -c core.hooksPath=/dev/null push --quiet -- {{ remote }} "HEAD:refs/heads/$branch"
    [ -z "$pull" ] || exec echo "$pull"
    base=${base:-$(gh api 'repos/{owner}/{repo}' --jq .default_branch)}
    gh api 'repos/{owner}/{repo}/pulls' -f head="$branch" -f base="$base" \
      -f title={{ issue.title }} -f body={{ body }} --jq .html_url

start:
  vars: {task: "Resolve issue {{ issue.id }}. {{ task }}\n\n{{ issue.text }}"}
  to: planner

roles:
  implementor:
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
