"""Drawn marks, dirt, light and camera faults, for fitting a model to them and for training."""
