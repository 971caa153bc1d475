"""Testing playbooks and plugins without spending a cent."""
