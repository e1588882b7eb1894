"""The errors that users can mend. Each message names the thing, the cause and the fix."""


class MmdgError(Exception):
    """A fault in the user's data, config or files. The command line prints it without a traceback."""


class UnreadableImage(MmdgError):
    """An image file is missing, cut short or not an image."""
