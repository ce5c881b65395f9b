"""The exceptions of DB-API 2.0, and two more that say what to do next."""


class Warning(Exception):
    """Required by the DB-API. firndb never raises it."""


class Error(Exception):
    """The base of every error that firndb raises."""


class InterfaceError(Error):
    """A connection or cursor was used after it was closed, or in a forked child."""


class DatabaseError(Error):
    """The base of the errors that the engine reports."""


class DataError(DatabaseError):
    """A value does not convert or does not fit, or a calculation on it has no result."""


class IntegrityError(DatabaseError):
    """A row breaks a NOT NULL or CHECK constraint."""


class InternalError(DatabaseError):
    """A fault in firndb. Please report it."""


class NotSupportedError(DatabaseError):
    """firndb does not do this, or has no column type for this data."""


class OperationalError(DatabaseError):
    """The disk failed, data is damaged, history has expired or a limit was reached."""


class ProgrammingError(DatabaseError):
    """The statement, a name in it or an argument is wrong."""


class ConflictError(OperationalError):
    """Another transaction was in the way. Run the work again."""


class CancelledError(OperationalError):
    """The work was stopped by `Connection.interrupt`, or by Ctrl-C in another call on its connection."""
