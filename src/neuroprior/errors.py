"""The one exception that means "the input is wrong", as opposed to "the program is"."""

import sys


def printable(text: object) -> str:
    """Text that any file or terminal can hold. A file name's bytes that are not UTF-8 are spelt out."""
    return str(text).encode(errors="surrogateescape").decode(errors="backslashreplace")


def tell(notes: list[str]) -> None:
    """Say aloud what was left out or guessed."""
    for note in notes:
        print(f"Note: {printable(note)}", file=sys.stderr)


class UserError(ValueError):
    """A problem that the user can mend. The command line prints its message without a traceback."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))
