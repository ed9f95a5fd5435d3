"""Puts a whole terminal together from its settings, and checks one."""
