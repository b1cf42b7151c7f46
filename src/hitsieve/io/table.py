"""How the layers above name the file in an error."""

from hitsieve.support.table import FileError, reading

__all__ = ["FileError", "reading"]
