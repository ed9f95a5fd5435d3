"""Enrolment, guided at a camera or from photos."""
