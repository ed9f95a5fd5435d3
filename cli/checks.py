"""Prints the result of one check."""

import typer

COLOURS = {"ok": "green", "note": "yellow", "problem": "red"}


def show_check(state: str, topic: str, detail: str) -> None:
    # A camera names itself, so its text must not be able to steer the terminal.
    text = "".join(letter if letter.isprintable() else "?" for letter in detail)
    typer.echo(f"{typer.style(f'{state:7}', fg=COLOURS[state])}  {topic:9}  {text}")
