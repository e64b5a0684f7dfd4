"""What can be amiss with a hosted reply that is still kept. The cache stores the names."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.hosted.schema import answer_in
from promptbench_sg.core.messages import Request, Response

LOW_COUNT = "prompt_cut"
"""The reply counts too few tokens for its prompt, which the server may have cut."""

_WORDING = {
    "blocked": (
        "had their prompt blocked by a content filter, and count as refused. The provider gave "
        "no usage for them, and may bill for the prompts"
    ),
    "usage": (
        "have token counts that do not add up. The dearest reading was taken, or the worst case "
        "where there was none. Check the cost against the provider's bill"
    ),
    LOW_COUNT: (
        "report far fewer tokens than their prompt has, as a server does that leaves cached tokens "
        "out of its count. If it cut the prompt instead, raise its context and use a new "
        "--cache-tag"
    ),
    "only_reasoning": (
        "are empty but for their reasoning, so any answer is only there, and is not scored. Try "
        "effort=none, or check how the server separates reasoning from the reply"
    ),
    "no_system_role": (
        "had the instruction at the start of the first user message, as the model takes no "
        "system message"
    ),
    "schema_ignored": "have more text than the schema allows, so --constrain may not hold in full",
    "open_schema": (
        "were held to the form of an answer, but not to the item's own choices, as the provider "
        "compiles only a few new schemas a minute. With lettered options, --constrain holds in full"
    ),
}
_SHORTEST_PROMPT_TO_JUDGE = 2000
_MOST_BYTES_A_TOKEN = 5.5
_FEWEST_TOKENS_A_WORD = 0.9


def with_caveat(response: Response, name: str) -> Response:
    return replace(response, caveats=(*response.caveats, name))


def reviewed(request: Request, response: Response) -> Response:
    """The response with the caveats that any reply can earn. Raises a fault if it is no answer."""
    if ignores_the_schema(request, response):
        problem = "The server ignores the schema of --constrain, so leave that out"
        raise Fault("setup", problem, usage=response, guessed=True)
    ended_itself = response.finish == "stop"
    text = (response.text or "").strip()
    constrained = request.scoring == "generate" and request.choices
    if ended_itself and response.reasoning and not text:
        response = with_caveat(response, "only_reasoning")
    elif ended_itself and constrained and answer_in(text) is None:
        response = with_caveat(response, "schema_ignored")
    if has_low_count(request, response):
        response = with_caveat(response, LOW_COUNT)
    return response


def ignores_the_schema(request: Request, response: Response) -> bool:
    """Whether a free reply came where only the choices were allowed."""
    if request.scoring != "generate" or not request.choices or response.finish != "stop":
        return False
    return bool(text := (response.text or "").strip()) and '"answer"' not in text


def has_low_count(request: Request, response: Response) -> bool:
    # Some servers report their cached tokens beside the count, rather than as a part of it.
    tokens = response.input_tokens + response.cache_read_tokens + response.cache_write_tokens
    size = request.prefix.size + len(request.question)
    if size < _SHORTEST_PROMPT_TO_JUDGE or not 0 < tokens < size / _MOST_BYTES_A_TOKEN:
        return False
    return tokens < fewest_tokens(request)


def fewest_tokens(request: Request) -> float:
    """A lower bound for its prompt. No tokenizer needs much fewer tokens than a text has words."""
    return _FEWEST_TOKENS_A_WORD * len(request.text().split())


def caveat_warnings(title: str, responses: Iterable[Response]) -> Iterator[str]:
    replies = list(responses)
    counts = Counter(name for response in replies for name in response.caveats)
    for name, wording in _WORDING.items():
        if counts[name]:
            yield f"{title}: {counts[name]:,} of {len(replies):,} replies {wording}."
