"""What operations raise."""


class DriveError(Exception):
    pass


class InvalidPath(DriveError):
    pass


class NotFound(DriveError):
    pass


class AlreadyExists(DriveError):
    pass


class Denied(DriveError):
    pass


class OverQuota(DriveError):
    pass
