"""The Participants paragraph: who was recruited, left out and analysed, and what they said of themselves."""

import pandas as pd

from analysis.behavior.questionnaire import DECLINED, is_age
from analysis.pipeline.participants import NO_ANSWER
from analysis.report.findings import Findings
from analysis.report.sections.context import Context
from analysis.report.sections.words import count, series

MAX_QUESTIONS = 12  # in the paragraph; the table has them all
MAX_ANSWERS = 8
# What became of one person, and of several.
OUTCOME_WORDS = {
    "screened_out": ("was screened out", "were screened out"),
    "failed_comprehension": ("failed the comprehension check", "failed the comprehension check"),
    "unfinished": ("did not finish", "did not finish"),
    "surplus": ("finished after the places were filled", "finished after the places were filled"),
    "excluded": ("was excluded", "were excluded"),
    "erased": ("had their data erased", "had their data erased"),
}
WITHOUT_ANSWER = {DECLINED: "preferred not to say", NO_ANSWER: "gave no answer"}


def participant_findings(context: Context) -> Findings:
    """Describe `recruitment.csv` and `demographics.csv`, in one paragraph that also opens the methods."""
    findings = Findings("Participants")
    recruitment = context.table("recruitment")
    if recruitment.empty:
        return findings
    counts = dict(zip(recruitment["outcome"], recruitment["participants"], strict=True))
    sentences = _recruitment(counts, knows_everyone=bool(context.results.provenance["collection"]))
    demographics = context.table("demographics")
    if len(demographics):
        sentences += _demographics(demographics)
        caption = "How the analysed participants answered. A multiple choice counts each option that was chosen."
        findings.shown[caption] = _shown(demographics)
    findings.lead = sentences[0]
    findings.sentences.append(" ".join(sentences))
    findings.methods += findings.sentences
    return findings


def _were(amount: int) -> str:
    return "was" if amount == 1 else "were"


def _recruitment(counts: dict[str, int], knows_everyone: bool) -> list[str]:
    """Only a server knows everyone who was recruited. A table from elsewhere may lack some."""
    analysed = counts["analysed"]
    recruited = sum(counts.values())
    if recruited == analysed:
        ending = ", and nobody was left out." if knows_everyone else "."
        return [f"{count(analysed, 'participant')} {_were(analysed)} analysed{ending}"]
    left_out = [
        f"{counts[outcome]:,} {one if counts[outcome] == 1 else several}"
        for outcome, (one, several) in OUTCOME_WORDS.items()
        if counts[outcome]
    ]
    which = f"who {_were(recruited)} recruited" if knows_everyone else "who gave answers"
    return [
        f"Of {count(recruited, 'person', 'people')} {which}, {series(left_out)}.",
        f"That left {count(analysed, 'participant')} for the analysis.",
    ]


def _demographics(table: pd.DataFrame) -> list[str]:
    """Age and the choices go into the paragraph. Scales and other numbers are left to the table."""
    sentences = []
    for question, rows in table.groupby("question", sort=False):
        is_missing = rows["answer"].isin(WITHOUT_ANSWER)
        stated = rows[~is_missing]
        if len(stated) and stated["mean"].isna().all():
            # A yes or a no from everyone is a condition of taking part, and describes nobody.
            if len(rows) > 1 or str(rows["answer"].iloc[0]).casefold() not in {"yes", "no"}:
                sentences.append(_choice(str(question), stated) + _without_answer(rows[is_missing]))
        elif len(stated) and is_age(str(question)):
            sentences.append(_age(stated.iloc[0]) + _without_answer(rows[is_missing]))
    return sentences[:MAX_QUESTIONS]


def _age(row: pd.Series) -> str:
    if row["lowest"] == row["highest"]:
        return f"Their age was {row['mean']:g} years"
    spread = f"SD {row['sd']:.1f}, range {row['lowest']:g} to {row['highest']:g}"
    return f"Their mean age was {row['mean']:.1f} years ({spread})"


def _choice(question: str, rows: pd.DataFrame) -> str:
    answers = [f"“{answer}” ({n:,})" for answer, n in zip(rows["answer"], rows["participants"], strict=True)]
    if len(answers) > MAX_ANSWERS:
        answers[MAX_ANSWERS - 1 :] = [f"{len(answers) - MAX_ANSWERS + 1} rarer options"]
    return f"For {question.replace('_', ' ')}, they answered {series(answers, MAX_ANSWERS)}"


def _without_answer(rows: pd.DataFrame) -> str:
    """Return the end of a sentence."""
    parts = [f"{n:,} {WITHOUT_ANSWER[why]}" for why, n in zip(rows["answer"], rows["participants"], strict=True)]
    return f"; {series(parts)}." if parts else "."


def _shown(table: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Question": table["question"].mask(table["question"].duplicated(), ""),
            "Answer": [_answer_or_summary(row) for _, row in table.iterrows()],
            "Participants": table["participants"],
            "%": (100 * table["share"]).round().astype(int),
        }
    )


def _answer_or_summary(row: pd.Series) -> str:
    if pd.isna(row["mean"]):
        return str(row["answer"])
    sd = "" if pd.isna(row["sd"]) else f", SD {row['sd']:,.2f}"
    return f"mean {row['mean']:z,.2f}{sd}, from {row['lowest']:,.10g} to {row['highest']:,.10g}"
