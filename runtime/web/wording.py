"""Error messages for someone at the page, who has no command line."""

import ast
import re
import unicodedata

ASK = "ask whoever looks after the terminal"
ON_THE_PAGE = {
    "add --both-hands": "tick \u201cBoth hands\u201d",
    "choose --add-palm": "choose \u201cAdd a palm\u201d",
    "add --ir": "give infrared pictures",
    "`palm-edge gallery list` shows who is": "search the people",
}
_QUOTED = re.compile(r"""(?<!\w)('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?!\w)""")
_COMMAND = re.compile(r"`(sudo )?palm-edge|(?<![\w-])--[a-z]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_UNSHOWN = re.compile("[\u2028-\u202e\u2066-\u2069]")


def plain(message: str) -> str:
    """Without commands, flags or escape codes. What is quoted is the user's own text, and stays."""
    parts = _QUOTED.split(_COLOUR.sub("", message).replace("\0", ""))
    quotes = map(_unescaped, parts[1::2])
    text = "\0".join(parts[::2])
    for command, wording in ON_THE_PAGE.items():
        text = text.replace(command, wording)
    if command_at := _COMMAND.search(text):
        # A message gives its cause first, so only the cure is lost.
        cause = re.match(r"(.*)[;.] ", text[: command_at.start()], re.DOTALL)
        text = f"{cause[1] if cause else 'that cannot be done from here'}; {ASK}"
    return re.sub("\0", lambda _: f"\u201c{next(quotes)}\u201d", text)


def _unescaped(literal: str) -> str:
    try:
        text = ast.literal_eval(literal)
    except (ValueError, SyntaxError):
        text = literal[1:-1]
    return _UNSHOWN.sub(
        "\ufffd", "".join("\ufffd" if unicodedata.category(c) in ("Cc", "Cs") else c for c in text)
    )
