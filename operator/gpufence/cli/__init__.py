"""The `gpufence` command."""
