"""How often `tune --propose` claims a gain, with scripted models whose true scores are known.

Each trial is a whole run of the product on a new file: the split, proposals, race and test.
"""

import argparse
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from promptbench_sg import tune
from promptbench_sg.core.hashing import digest

Model = Callable[[Any], str]
RULE = "Tickets about a refund go to sales."


def write_tickets(path: Path, rows: int, seed: int = 0) -> None:
    """A third are about a refund, which one would expect to go to billing."""
    topics = (("an invoice", "billing"), ("a discount", "sales"), ("a refund", "sales"))
    lines = (f"Ticket {seed}-{n} is about {','.join(topics[n % 3])}\n" for n in range(rows))
    path.write_text("text,label\n" + "".join(lines))


def text_of(prompt: Any) -> str:
    return prompt if isinstance(prompt, str) else "\n".join(each["content"] for each in prompt)


def sorter(has_hidden_rule: bool, skill: float = 0.8) -> Model:
    """It errs anew under each wording. With the hidden rule, it misses refunds until it is told."""

    def answer(prompt: Any) -> str:
        text = text_of(prompt)
        topic = re.findall(r"is about an? (\w+)", text)[-1]
        misled = topic == "refund" and has_hidden_rule and RULE not in text
        slips = int(digest(text, length=8), 16) / 16**8 >= skill
        return "billing" if (topic == "invoice" or misled) != slips else "sales"

    return answer


def proposer(prompt: Any) -> str:
    """It states the rule only if half or more of the mistakes that it is shown are refunds."""
    text = text_of(prompt)
    mistakes = text.partition("got wrong:")[2].partition("got right:")[0]
    has_noticed = 2 * mistakes.count("a refund") >= mistakes.count("<item>")
    rule = f" {RULE}" if has_noticed else ""
    return f"<instruction>Say billing or sales ({digest(text, length=6)}).{rule}</instruction>"


def trials(count: int, has_hidden_rule: bool, rows: int, proposals: int) -> dict[str, float]:
    """In percent: the trials that claim a gain, and in which a proposal led the race."""
    claimed = led = 0
    for seed in range(count):
        with tempfile.TemporaryDirectory() as folder:
            write_tickets(path := Path(folder, "tickets.csv"), rows, seed)
            summary = tune(
                {"sorter": sorter(has_hidden_rule)},
                path,
                propose={"proposer": proposer},
                proposals=proposals,
                cache=Path(folder, "cache"),
                progress=False,
            ).summary
        claimed += summary["gains"][0]["outcome"] == "better"
        led += summary["tuning"][0]["winner"] != "plain"
    return {"claimed": 100 * claimed / count, "a proposal led": 100 * led / count}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    count = parser.parse_args().trials
    print("All prompts equal, in %:", trials(count, False, rows=300, proposals=6), flush=True)
    print("A hidden rule, in %:", trials(count // 10, True, rows=300, proposals=6))


if __name__ == "__main__":
    main()
