"""From frames to a template, and one template against another."""
