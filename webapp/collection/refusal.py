"""The way the workers' interface says no."""


class Refusal(Exception):
    """A request that is turned down.

    Parameters
    ----------
    status : int
        The reply's HTTP status.
    error : str
        A word for programs, such as "bad_link".
    reason : str
        A sentence for people.
    """

    def __init__(self, status: int, error: str, reason: str) -> None:
        super().__init__(reason)
        self.status = status
        self.error = error
        self.reason = reason
