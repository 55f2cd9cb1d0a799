"""The errors that users catch."""


class Error(Exception):
    """The base of every error that Oarlock raises on purpose."""


class ModelError(Error):
    """A model's files are missing, broken or don't belong together."""


class UnsupportedError(Error):
    """A model is valid, but uses something that Oarlock can't run."""


class InputError(Error):
    """An input or an argument doesn't suit the model."""


class ModelTooLargeError(ModelError, MemoryError):
    """The system has refused the memory to load a model."""


class RunTooLargeError(InputError, MemoryError):
    """The system has refused the memory for a run."""
