"""The checks of the data folder are in `webapp.study.data_folder`."""

from webapp.study.data_folder import require_answers_not_next_door, require_no_lost_data

__all__ = ["require_answers_not_next_door", "require_no_lost_data"]
