"""The way the workers' interface says no."""


class Refusal(Exception):
    """`error` is a word for programs, such as "bad_link", and `reason` a sentence for people."""

    def __init__(self, status: int, error: str, reason: str) -> None:
        super().__init__(reason)
        self.status, self.error, self.reason = status, error, reason
