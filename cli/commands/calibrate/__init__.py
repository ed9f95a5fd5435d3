"""The subcommands of `palm-edge calibrate`."""
