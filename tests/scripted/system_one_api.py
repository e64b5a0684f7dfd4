"""TypeSafe's System One, for questions of the type `choice`."""

from scripted.calls import Call, Mishap, Reply


def read(body: dict, rules_of: str, dialect) -> Call:
    for name in sorted(body.keys() ^ {"model", "state", "questions"}):
        raise Mishap(422, "Field required, or not permitted", param=name)
    (question,) = body["questions"].values()
    if question.keys() != {"type", "instructions", "criteria"} or question["type"] != "choice":
        raise Mishap(422, "Not a choice", param="questions")
    turns = [("system", question["instructions"]), ("user", body["state"])]
    messages = [{"role": role, "content": content} for role, content in turns]
    return Call("systemone", body["model"], messages, body, 0, options=list(question["criteria"]))


def answer(call: Call, reply: Reply, cut: bool, version: str) -> dict:
    given = reply.probabilities or {call.options[0]: 1.0}
    shares = {name: given.get(name, 0.0) for name in sorted(call.options)}
    best = max(shares, key=shares.get)
    choice = {"type": "choice", "choice": best, "confidence": 0.5, "probabilities": shares}
    return {
        "model": version,
        "answers": dict.fromkeys(call.body["questions"], choice),
        "usage": {"input_tokens": call.usage.input, "output_tokens": 12},
    }


def error(mishap: Mishap) -> dict:
    if mishap.status == 422:
        place = {"loc": ["body", mishap.param or "state"], **mishap.more}
        return {"detail": [{"type": "value_error", "msg": mishap.message, **place}]}
    if mishap.code == "context_length_exceeded":
        return {"detail": {"error_type": "max_tokens_exceeded"}}
    return {"detail": {"error_type": mishap.type or "api_error", "message": mishap.message}}
