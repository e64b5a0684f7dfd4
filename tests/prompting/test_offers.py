"""`templates check` on wording that asks for other answers than the choices."""

from pathlib import Path

import pytest

from promptbench_sg.core.messages import Question
from promptbench_sg.prompting.offers import mismatch


def found(wording, choices):
    return mismatch(wording, Question("", {text: text for text in choices.split(",")}))


@pytest.mark.parametrize(
    ("wording", "choices"),
    [
        ("Is it spam? Answer yes or no.", "spam,ham"),
        ("Is it spam? Yes or no?", "spam,ham"),
        ("Is it so (yes/no)?", "true,false"),
        ("Is it so? [Y/N]", "true,false"),
        ('Reply with "Yes" or "No".', "0,1"),
        ("True or False?", "yes,no"),
        ("Positive, negative or neutral?", "good,bad,fair"),
        ("Reply with one word: happy or sad.", "positive,negative"),
        ("Answer with one of: billing, bug, or other.", "billing,bug,misc"),
        ("Say 'yes' if it follows, and otherwise 'no'.", "entailment,not_entailment"),
        ("A) yes or B) no", "true,false"),
        ("Answer A or B.", "choice1,choice2"),
        ("Output 0 or 1.", "negative,positive"),
        ("Reply with the letter of the right option.", "cat,dog"),
        ("Yes or no?", "yes,no,maybe"),
        ("Is it spam or ham? Yes or no?", "spam,ham"),
        ("Options:\n- yes\n- no", "spam,ham"),
        ("Answer this yes-or-no question.", "spam,ham"),
        ("Answer with 1 for yes and 0 for no.", "yes,no"),
        ("Yes, no or maybe?", "yes,no"),
        ("Reply with yes or no.\nTrue or false?", "true,false"),
    ],
)
def test_other_answers_are_caught(wording, choices):
    assert found(wording, choices)


@pytest.mark.parametrize(
    ("wording", "choices"),
    [
        ("Answer Yes or No.", "yes,no"),
        ("Well, yes or no?", "Yes,No"),
        ("Sentence 1 or 2 may be shorter. Do they match?", "yes,no"),
        ("Do not answer yes or no. Never say maybe. Name the topic.", "sport,news"),
        ("Is it positive or negative? Reply 1 for positive and 0 for negative.", "0,1"),
        ("Answer this yes/no question. True or False?", "True,False"),
        ("Who or what is meant? Say whether he or she agrees, and/or why.", "agree,disagree"),
        ("Answer in one or two words.", "spam,ham"),
        ("Write one or two sentences, then the label.", "spam,ham"),
        ("Reply with entailment or not entailment.", "entailment,not_entailment"),
        ("Reply with very good or very bad.", "very good,very bad"),
        ("Answer with one of: lost card, top up or other.", "lost card,top up,other"),
        ("Reply with its letter.", "(A),(B)"),
        ("Rate it 1 or 2 if poor. The scale is 1, 2, 3, 4 or 5.", "1,2,3,4,5"),
    ],
)
def test_sound_wording_passes(wording, choices):
    assert found(wording, choices) is None


def test_the_check_fails_on_the_wording_and_not_on_an_items_text(pbsg):
    Path("mail.csv").write_text("text,label\nWin! Reply yes or no.,spam\nLunch? Yes or no?,ham\n")
    Path("bad.jinja").write_text("{{ text }}\nIs this spam? Answer yes or no.")
    Path("good.jinja").write_text("{{ text }}\nThis mail is")
    checked = pbsg("templates check good.jinja bad.jinja -t mail.csv --json")
    assert checked.status == 2
    assert [bool(row["problems"]) for row in checked.json] == [False, True]
    assert "asks for 'yes' or 'no', but its choices are 'ham', 'spam'" in checked.err


def test_every_shipped_and_promptsource_template_passes(pbsg, real_data):
    tasks = "superglue,cola,sst2,mrpc,qqp,mnli_m,qnli,glue_rte,wnli,axb,ax"
    checked = pbsg(
        f"templates check * -t {tasks} --limit 1 --json --data",
        *(real_data, "--template-dir", real_data / "promptsource"),
    )
    assert [row["problems"] for row in checked.json if row["problems"]] == []
    assert len(checked.json) > 300
