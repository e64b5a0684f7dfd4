"""A plugin whose models answer at once, to fill a large cache."""

import os
import random
import zlib
from pathlib import Path

from promptbench_sg.plugin import Backend, Request, Response

REASONING_CHARACTERS = 30_000
_SHORT_REPLIES = ("yes", "no", "Yes.", "No.", "Answer: yes", "The answer is no.")
_STEPS = (
    "The passage says that {words}, which bears on the question.",
    "Wait, let me read that again: {words}.",
    "If {words}, then the answer might be yes, but that is not certain yet.",
    "\n\n**Next step.** There is no claim here that {words}.",
)


class MadeUp(Backend):
    """A model named `reasoner` writes at length. Any other gives one of a few short replies."""

    def respond(self, requests):
        for index, request in enumerate(requests):
            draw = random.Random(zlib.crc32((self.spec.name + request.question).encode()))
            if request.scoring == "logit":
                scores = tuple(-9 * draw.random() for _ in request.choices)
                yield index, Response(logprobs=scores, token_counts=(1,) * len(scores))
            elif self.spec.name == "reasoner":
                yield index, Response(_reasoning(request, draw))
            else:
                yield index, Response(draw.choice(_SHORT_REPLIES))


def _reasoning(request: Request, draw: random.Random) -> str:
    words, text = request.question.split(), ""
    while len(text) < REASONING_CHARACTERS:
        start = draw.randrange(len(words))
        text += draw.choice(_STEPS).format(words=" ".join(words[start : start + 12])) + " "
    return f"{text}\n\nAnswer: {draw.choice(['yes', 'no'])}"


def install(folder: Path) -> str:
    """Registers the provider `madeup:`, and gives what must be added to PYTHONPATH."""
    package = folder / "plugins" / "made_up-1.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Name: made_up\nVersion: 1\n")
    (package / "entry_points.txt").write_text(
        "[promptbench_sg.backends]\nmadeup = made_up:MadeUp\n"
    )
    return os.pathsep.join([str(package.parent), str(Path(__file__).parent)])
