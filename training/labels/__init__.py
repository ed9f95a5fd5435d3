"""Model-made labels for training frames: boxes, crop corners and masks."""
