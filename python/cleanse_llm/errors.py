"""An exception for each kind of error. Each message names the cause and the next step."""


class CleanseError(Exception):
    """Any error of this package."""


class BadInputError(CleanseError, ValueError):
    """A setting, a question or a reply is wrong."""


class TooLongError(BadInputError):
    """A text is past a stated limit, or past what a model can hold."""


class ModelError(CleanseError, RuntimeError):
    """A model cannot be loaded, or failed while it computed."""


class FileError(CleanseError, OSError):
    """A file cannot be read, or the network failed."""
