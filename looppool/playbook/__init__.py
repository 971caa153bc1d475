"""From YAML files to a checked `Playbook`."""
