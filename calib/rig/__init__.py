"""Calibration of the mapping between the colour and infrared cameras."""
