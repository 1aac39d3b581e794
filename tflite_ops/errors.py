"""The errors that this package raises."""


class Error(Exception):
    """The base of every error of our own."""


class ArgumentError(Error, ValueError):
    """An argument, index or file has a value that cannot be used."""


class ArgumentTypeError(Error, TypeError):
    """An argument has a type that cannot be used."""


class ConversionError(Error):
    """A model cannot be converted, or the result disagrees with its source."""
