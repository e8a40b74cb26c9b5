"""From scans to response patterns: cleaning, hyperalignment and the localizer."""
