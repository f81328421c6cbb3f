"""What hostcann's Python packages share."""


class UnsupportedError(RuntimeError):
    """hostcann refuses a model. The message gives the cause."""
