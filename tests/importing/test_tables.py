"""`pbsg score` on a table of predictions."""

import csv
import json
from pathlib import Path

import pandas as pd
import pytest
from helpers.stand_ins import ASKED

from promptbench_sg import compare, evaluate, load_run

TEAMS = ["billing", "sales", "tech"]
ITEMS = [
    {"text": f"Ticket {n} came in.", "channel": ["mail", "voice"][n // 3 % 2], "team": TEAMS[n % 3]}
    for n in range(30)
]
GIVEN = [TEAMS[(n + (n < 6)) % 3] for n in range(30)]
"""Wrong for the first six."""
SCORE = "score p.csv -t tickets.csv --label team --out r --json"


def write(name, rows):
    with open(name, "w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def rows_with(*columns, items=ITEMS):
    full = [{"id": n, **item, "prediction": GIVEN[n]} for n, item in enumerate(items)]
    return [{name: row[name] for name in (*columns, "prediction")} for row in full]


@pytest.fixture(autouse=True)
def tickets(isolated):
    write("tickets.csv", ITEMS)


def score(pbsg, command=SCORE):
    outcome = pbsg(command)
    assert outcome.status == 0, outcome.err
    return outcome.json["results"][0]["score"]


def records():
    return load_run("r").results[0].records


def test_it_pairs_with_our_run_and_keeps_the_columns_and_measures(pbsg, answers):
    measures = {"confidence": "92%", "cost_usd": "$0.002", "seconds": "0,25"}
    write("p.csv", [row | measures for row in rows_with()])
    assert score(pbsg, f"{SCORE} --hide channel --name old") == 80
    first = records()[0]
    assert (first.confidence, first.cost_usd, first.seconds) == (0.92, 0.002, 0.25)
    answers["m"] = lambda request: "tech"
    ours = evaluate("fake:m", "tickets.csv", label="team", hide="channel")
    assert first.fields == ours.results[0].records[0].fields
    assert first.fields["channel"] == "mail"
    found = compare("r", ours)
    assert [row["n"] for row in found["comparisons"]] == [30]
    best = found["standings"][0]
    assert (best["level"], best["seconds_p50"]) == ("old", 0.25)
    assert best["cost_per_1000_usd"] == pytest.approx(2)


@pytest.mark.parametrize("suffix", ["tsv", "jsonl", "json", "parquet", "xlsx"])
def test_it_reads_every_format_of_a_task(pbsg, suffix):
    frame, name = pd.DataFrame(rows_with("id")[::-1]), f"p.{suffix}"
    {
        "tsv": lambda: frame.to_csv(name, sep="\t"),
        "jsonl": lambda: frame.to_json(name, orient="records", lines=True),
        "json": lambda: frame.to_json(name, orient="records"),
        "parquet": lambda: frame.to_parquet(name),
        "xlsx": lambda: frame.to_excel(name, index=False),
    }[suffix]()
    assert score(pbsg, SCORE.replace("p.csv", name)) == 80


def test_rows_in_another_order_go_by_their_text(pbsg):
    write("p.csv", rows_with("text")[:2:-1])
    row = pbsg(SCORE).json["results"][0]
    assert (row["score"], row["partial"]) == (pytest.approx(100 * 24 / 27), True)


def test_ids_are_those_of_the_datas_own_column(pbsg):
    items = [item | {"id": (n + 1) % 30} for n, item in enumerate(ITEMS)]
    write("tickets.csv", items)
    write("p.csv", rows_with("id", items=items)[::-1])
    assert score(pbsg, f"{SCORE} --hide id") == 80


def test_the_gold_may_stand_in_the_same_file(pbsg):
    write("p.csv", [row | {"confidence": 0.5} for row in rows_with("text", "team")])
    assert score(pbsg, SCORE.replace("tickets.csv", "p.csv")) == 80
    assert records()[0].confidence == 0.5


def test_a_labelled_file_keeps_its_statuses(pbsg):
    rows = [row | {"confidence": "", "status": "ok"} for row in rows_with("text", "channel")]
    for n, status in enumerate(["unparsed", "refused", "failed"], 10):
        rows[n] |= {"prediction": "", "status": status}
    write("p.csv", rows)
    outcome = pbsg(SCORE)
    row = outcome.json["results"][0]
    assert (outcome.status, row["score"]) == (3, pytest.approx(100 * 21 / 29))
    assert [row["counts"][x] for x in ("unparsed", "refused", "failed")] == [1, 1, 1]


def test_the_items_own_status_and_seconds_are_not_the_models(pbsg):
    items = [item | {"status": "failed", "seconds": 300} for item in ITEMS]
    write("tickets.csv", items)
    write("p.csv", rows_with("status", "seconds", items=items))
    assert (score(pbsg), records()[0].seconds) == (80, None)


def test_what_predict_writes_is_scored(pbsg, answers):
    write("tickets.csv", [item | {"text": f"={item['text']}", "status": "open"} for item in ITEMS])
    answers["m"] = lambda request: "Hmm" if "et 7 " in request.question else "tech"
    pbsg("run -m fake:m -t tickets.csv --label team --out ours")
    assert pbsg("predict ours tickets.csv -o p.csv").status == 0
    assert score(pbsg) == pytest.approx(100 / 3)
    [row] = compare("ours", "r")["comparisons"]
    assert (row["n"], row["difference"], records()[7].status) == (30, 0, "unparsed")


def test_a_model_is_added_on_exactly_its_items(pbsg, answers):
    write("p.csv", rows_with("id")[3:12])
    score(pbsg, f"{SCORE} --hide channel")
    answers["m"] = answers["n"] = lambda request: "tech"
    assert "--add-model" in pbsg("run r").err
    assert pbsg("run r --add-model fake:m --out two").status == 0
    found = pbsg("run two --add-model fake:n --json").json
    assert {x["level"]: x["n"] for x in found["standings"]} == {"p": 9, "fake:m": 9, "fake:n": 9}
    assert len(ASKED) == 18
    assert not any("voice" in request.question for request in ASKED)
    assert "elsewhere" in pbsg("pack two -o x.pack").err
    for command in ("predict two tickets.csv -o x.csv --cell p", "prompt two --cell p"):
        assert pbsg(command).status == 2
    assert pbsg("predict two tickets.csv -o x.csv --cell fake:m").status == 0


def test_a_class_that_the_items_lack_is_wrong(pbsg):
    write("p.csv", [*rows_with()[:-2], {"prediction": "legal"}, {"prediction": "NaN"}])
    outcome = pbsg(SCORE)
    assert outcome.json["results"][0]["score"] == pytest.approx(100 * 22 / 30)
    assert "'legal' (1 row)" in outcome.err


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (rows_with()[1:], "29 rows for 30 items"),
        ([row | {"id": row["id"] + 1} for row in rows_with("id")], "run from '0' to '29'"),
        ([row | {"id": row["id"] + 1} for row in rows_with("id", "text")[:9]], "another order"),
        (rows_with("channel")[::-1], "another order"),
        (rows_with("team")[::-1], "its item's gold"),
        (rows_with("id") * 2, "given twice"),
        ([{"prediction": n % 3} for n in range(30)], "line 2: the prediction '0' is not among"),
        ([*rows_with()[1:], {"prediction": "biling"}], "line 31: the prediction 'biling'"),
        ([row | {"confidence": 92} for row in rows_with()], "between 0 and 1"),
        ([row | {"seconds": "fast"} for row in rows_with()], "not a number"),
        ([{"id": n, "guess": x} for n, x in enumerate(GIVEN)], "no column named 'prediction'"),
    ],
)
def test_what_would_give_a_wrong_score_is_refused(pbsg, rows, message):
    write("p.csv", rows)
    outcome = pbsg(SCORE)
    assert (outcome.status, Path("r").exists()) == (2, False)
    assert message in outcome.err


@pytest.mark.parametrize(
    ("kind", "golds", "given", "expected"),
    [
        ("class", ["yes", "no"], ["TRUE", "0.0"], ["yes", "no"]),
        ("class", ["-1", "+1"], ["'-1", "'+1"], ["-1", "+1"]),
        ("number", ["1", "5"], ["0,9", "5,25"], [0.9, 5.25]),
        ("text", ["Paris", "Rome"], ["paris", ""], ["paris", None]),
        ("labels", ["a|b", "c"], ["B; a", ""], [("a", "b"), ()]),
        ("labels", ["a|b", "c"], ["['c']", "{a, b}"], [("c",), ("a", "b")]),
    ],
)
def test_each_kind_of_answer(pbsg, kind, golds, given, expected):
    write("t.csv", [{"text": f"Item {n}", "label": x} for n, x in enumerate(golds)])
    write("p.csv", [{"id": n, "prediction": x} for n, x in enumerate(given)])
    score(pbsg, f"score p.csv -t t.csv --answer {kind} --out r --json")
    assert [record.prediction for record in records()] == expected


def test_an_option_goes_by_its_label_or_its_text(pbsg):
    rows = [{"q": f"Q{n}", "x": f"up {n}", "y": f"down {n}", "label": "AB"[n]} for n in (0, 1)]
    write("t.csv", rows)
    Path("t.toml").write_text('data = "t.csv"\nchoices = ["x", "y"]')
    write("p.csv", [{"prediction": "X"}, {"prediction": "Down 1"}])
    assert score(pbsg, "score p.csv -t t.toml --json") == 100


def test_a_benchmark_takes_a_table_too(pbsg, real_data):
    lines = (real_data / "superglue/RTE/val.jsonl").read_text().splitlines()
    rows = [{"idx": x["idx"], "prediction": x["label"]} for x in map(json.loads, lines)][::-1]
    Path("p.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert score(pbsg, f"score p.jsonl -t rte --json --data {real_data}") == 100
    write("p.csv", [row | {"prediction": 0} for row in rows])
    assert "not among 'entailment'" in pbsg("score p.csv -t rte --data", real_data).err


def test_a_real_table_of_eleven_models(pbsg, real_data):
    path = real_data / "confidence/mnli.csv"
    frame = pd.read_csv(path)
    frame.drop_duplicates("id")[["id", "genre", "gold"]].to_csv("nli.csv", index=False)
    found = pbsg("score -t nli.csv --label gold --json", path).json
    expected = (frame.gold == frame.prediction).groupby(frame.model).mean() * 100
    assert {x["level"]: x["score"] for x in found["standings"]} == pytest.approx(dict(expected))


def test_a_column_that_repeats_the_items_under_another_name_checks_the_order(pbsg):
    rows = [{"body": x["text"], "prediction": x["prediction"]} for x in rows_with("text")]
    write("p.csv", rows)
    assert score(pbsg) == 80
    write("p.csv", rows[::-1])
    refused = pbsg(SCORE)
    assert (refused.status, "rename it 'text'" in " ".join(refused.err.split())) == (2, True)
    write("p.csv", rows_with("text")[::-1])
    assert score(pbsg, f"{SCORE} --out renamed") == 80


def test_golds_in_another_order_are_warned_of(pbsg):
    rows = [{"y_true": x["team"], "prediction": x["prediction"]} for x in rows_with("team")]
    write("p.csv", rows[::-1])
    assert "'y_true' has the items' golds in another order" in pbsg(SCORE).json["warnings"][0]


def test_a_series_as_pandas_saves_it(pbsg):
    pd.Series(GIVEN, name="prediction").to_csv("p.csv")
    assert score(pbsg) == 80
    pd.DataFrame({"guess": GIVEN}).to_csv("p.csv")
    assert "Its columns are 'guess'" in " ".join(pbsg(SCORE).err.split())


@pytest.mark.parametrize("name", ["p.csv", "p.json"])
def test_a_shuffled_index_is_refused_and_its_cure_works(pbsg, name):
    table = pd.DataFrame({"prediction": GIVEN}).sample(frac=1, random_state=0)
    (table.to_csv if name == "p.csv" else table.to_json)(name)
    refusal = " ".join(pbsg(SCORE.replace("p.csv", name)).err.split())
    assert "its index has the rows' numbers in another order" in refusal
    table.rename_axis("id").to_csv("p.csv")
    assert score(pbsg) == 80


def test_the_index_of_a_larger_table_leaves_the_order_alone(pbsg):
    pd.DataFrame({"prediction": GIVEN}, index=range(90, 0, -3)).to_csv("p.csv")
    assert score(pbsg) == 80


def test_a_column_with_no_prediction_is_no_score_of_zero(pbsg):
    pd.DataFrame({"id": range(30), "prediction": None}).to_csv("p.csv", index=False)
    outcome = pbsg(SCORE)
    assert (outcome.status, "is empty in every row" in outcome.err) == (2, True)
