"""Pure decisions about leaks, shared by the agent, the sidecar and `gpufence watch`."""
