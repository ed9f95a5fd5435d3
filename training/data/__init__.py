"""What the networks learn from: hands in scenes and palm crops, as poor cameras would show them."""
