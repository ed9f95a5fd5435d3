"""INT8 calibration, and what it costs in accuracy."""
