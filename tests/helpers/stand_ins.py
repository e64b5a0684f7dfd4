"""In-process models whose answers a test decides. They come in as any plugin's would."""

from promptbench_sg.plugin import Backend, Example, Fault, Response, Split, Task

ANSWERS = {}
"""Model name -> a function from a request to a reply, log-probabilities, a Response or a Fault."""
ASKED = []


class Scripted(Backend):
    def respond(self, requests):
        for index, request in enumerate(requests):
            ASKED.append(request)
            answer = ANSWERS[self.spec.name](request)
            if isinstance(answer, str):
                answer = Response(answer)
            elif not isinstance(answer, Response | Fault):
                counts = tuple(len(choice.split()) for choice in request.choices)
                answer = Response(logprobs=tuple(answer), token_counts=counts)
            yield index, answer


def _numbers(split, data):
    start = {"train": 1000, "val": 0}[split]
    numbers = range(start, start + (600 if start else 200))
    return Split([Example(str(n), {"number": str(n)}, "odd" if n % 2 else "even") for n in numbers])


PARITY = Task(
    "parity", ("accuracy",), ("even", "odd"), plain_template="{{ number }} is", load=_numbers
)
