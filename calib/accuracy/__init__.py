"""Scores, error rates and their confidence intervals."""
