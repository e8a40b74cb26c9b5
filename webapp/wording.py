"""How messages for researchers write amounts and times."""

from datetime import UTC, datetime


def money(minor_units: float) -> str:
    """Write an amount in cents or pence as 1,234.50."""
    return f"{minor_units / 100:,.2f}"


def moment(seconds: float | None) -> str:
    """Write a time in seconds since 1970 to the minute, or a dash for none."""
    return "–" if seconds is None else f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"


def counted(number: int, noun: str) -> str:
    """Write "1 worker" or "2 workers"."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"
