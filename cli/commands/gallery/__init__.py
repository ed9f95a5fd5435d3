"""The subcommands of `palm-edge gallery`."""
