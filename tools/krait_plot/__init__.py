"""The code of krait-plot."""


class InputError(Exception):
    """Something that the user can put right. The message is one line, and names the cause."""
