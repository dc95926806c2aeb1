"""Any input as columns: what kind each one is, and reading it as that kind."""
