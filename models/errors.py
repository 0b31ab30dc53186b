"""The error that the command line shows as a message rather than as a traceback."""


class InputError(Exception):
    """Something the user gave us cannot be used. The message is one line that names the cause."""
