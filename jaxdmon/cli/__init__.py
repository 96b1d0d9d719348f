"""The `jaxdmon` command."""
