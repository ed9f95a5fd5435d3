"""Enrolling and recognising from uploaded photos, as openapi.json describes."""
