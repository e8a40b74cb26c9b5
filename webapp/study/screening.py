"""How the questionnaires behind a link can end a visit early."""

from webapp.study.offers import Offer
from webapp.tasks.questionnaire import Questionnaire


def screens(offer: Offer) -> bool:
    """Say whether an answer to one of the steps of `offer` can screen a worker out."""
    return any(step.task.screens for step in offer.steps)


def checks_comprehension(offer: Offer) -> bool:
    """Say whether one of the steps of `offer` has a question with a right answer."""
    return any(isinstance(step.task, Questionnaire) and step.task.comprehension_checks for step in offer.steps)
