"""The exceptions that regpipe raises on purpose. Each message is one line that names the cause."""


class RegpipeError(Exception):
    """Base class. The command line prints the message and exits with status 1."""


class InputError(RegpipeError, ValueError):
    """A file, folder or array cannot be used."""


class OutputError(RegpipeError):
    """A result cannot be written where or how it was asked for."""


class ConfigError(RegpipeError, ValueError):
    """A setting is unknown or out of range."""


class DependencyError(RegpipeError, ImportError):
    """A library is missing. The message gives the command that installs it."""
