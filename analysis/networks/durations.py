"""Say how long something will take."""


def in_words(seconds: float) -> str:
    """Return a rounded duration, such as "40 s", "12 min" or "2.5 h"."""
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
