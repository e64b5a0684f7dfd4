from helpers.hosted import GPT, command, write_items
from helpers.stand_ins import ASKED

from promptbench_sg import evaluate
from promptbench_sg.plugin import Response

WARNING = "of the first 10 replies have no readable answer"


def test_the_warning_comes_with_the_tenth_reply_and_only_once(answers, capsys):
    warned_before = []

    def answer(request):
        if WARNING in capsys.readouterr().err:
            warned_before.append(len(ASKED))
        return Response("odd" if len(ASKED) == 3 else "Perhaps", cost_usd=0.01)

    answers["m"] = answer
    evaluate("fake:m", "parity", limit=40)
    assert warned_before == [11]


def test_a_few_unreadable_replies_or_a_free_model_give_none(answers, capsys):
    answers["m"] = lambda request: Response("odd" if len(ASKED) % 4 == 0 else "Eh", cost_usd=0.01)
    answers["free"] = lambda request: "Perhaps"
    for model in ("fake:m", "fake:free"):
        evaluate(model, "parity", limit=20)
    assert WARNING not in capsys.readouterr().err


def test_it_names_the_template_among_several_on_a_hosted_api(provider, pbsg):
    write_items(12)
    provider.reply = lambda call: "Let me see" if "\nA. " in call.prompt else "yes"
    err = pbsg(command(GPT), "--template", "instruct,lettered").err
    assert err.count(WARNING) == 1
    assert f"{GPT} on boolq (lettered): 10 {WARNING} (unparsed), such as 'Let me see'" in err
