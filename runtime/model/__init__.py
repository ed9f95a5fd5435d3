"""The model folder: its graphs, thresholds and parity probes."""
