"""How a command ends."""

from enum import IntEnum


class Code(IntEnum):
    OK = 0
    ERROR = 1
    FOUND = 2  # A leak, an exposure or a failed check.
    UNSEEN = 3  # Nothing was found, but not everything could be seen.

    @staticmethod
    def of(found: object, unseen: object) -> "Code":
        return Code.FOUND if found else Code.UNSEEN if unseen else Code.OK


class CommandError(Exception):
    """Its text is all that the user sees."""
