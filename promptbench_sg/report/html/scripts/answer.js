// One answer in full: the prompt, and the reply or the figures that decided it.

const MOST_CHOICES_IN_FULL = 10;
const LIKELIEST_CHOICES = 5;

function chip(answer, query, name) {
  const kind = isRight(answer) ? "right" : isWrong(answer) ? "wrong" : "";
  const sign = { right: "✓ ", wrong: "✗ ", "": "" }[kind];
  const node = element(
    "span", `chip ${kind}`,
    name && element("small", "", name), sign, marked(answerText(answer), query),
  );
  node.classList.toggle("unanswered", answer.status !== "ok");
  node.title = settings[answer.setting].name;
  return node;
}

const nameAndChip = (answer, query) => [settings[answer.setting].name, " ", chip(answer, query)];
const titled = (title, ...content) => [element("h4", "", title), content];

function promptView(answer, parts, query, title = "Prompt") {
  if (!parts.length && answer.question == null) return titled(title, note("No prompt was recorded."));
  if (!parts.length) return titled("Item", element("pre", "", marked(textOf(answer.question), query)));
  const content = (part) => (part.runs ?? [part]).map(({ text, differs }) =>
    element("span", differs ? "differs" : part.shared ? "shared" : "", marked(text, query)));
  const turn = (part) =>
    element("div", "turn", element("small", "", part.role), element("pre", "", content(part)));
  const planned = prefixes[answer.prefix].shots.length;
  const dropped = (answer.shotsUsed ?? planned) < planned;
  return titled(
    title,
    dropped && note(`Too long in full: ${answer.shotsUsed} of ${planned} shots were sent.`),
    element("div", "prompt", parts[0].role ? parts.map(turn) : element("pre", "", parts.map(content))),
  );
}

/** The last column is the one that decided. `shares` are in tenths of a percent. */
function rankingView(item, answer, query) {
  const [headings, labels, choices, shares, ...columns] = answer.ranking;
  const [golds, chosen] = [answer.gold ?? item.gold, answer.prediction].map(labelsOf);
  const texts = listOf(choices);
  const figure = (value) =>
    (typeof value === "number" ? value.toFixed(3) : value ?? "outside the top k");
  const row = (tag, ...cells) => element("tr", "", cells.flat().map((x) => element(tag, "", x)));
  const body = listOf(labels).map((label, n) => {
    const roles = [golds.includes(label) && "gold", chosen.includes(label) && "chosen"];
    const name = element(
      "span", "", marked(label, query), element("small", "roles", roles.filter(Boolean).join(", ")),
      texts[n] !== label && element("code", "", marked(JSON.stringify(texts[n]), query)),
    );
    const share = shares[n] == null ? "–" : `${(shares[n] / 10).toFixed(1)}%`;
    const node = row("td", name, columns.map((values) => figure(values[n])), share);
    node.classList.toggle("chosen", chosen.includes(label));
    return node;
  });
  const table = (places) => element(
    "table", "ranking",
    row("th", "Choice", listOf(headings), "Deciding share"), places.map((n) => body[n]),
  );
  const places = [...body.keys()];
  if (places.length <= MOST_CHOICES_IN_FULL) return titled("How the choices scored", table(places));
  const deciding = (n) => (typeof columns.at(-1)[n] === "number" ? columns.at(-1)[n] : -Number.MAX_VALUE);
  places.sort((x, y) => shares[y] - shares[x] || deciding(y) - deciding(x));
  const names = listOf(labels);
  const isShown = (n, rank) => rank < LIKELIEST_CHOICES || [...golds, ...chosen].includes(names[n]);
  const rest = places.filter((n, rank) => !isShown(n, rank));
  return titled(
    "How the choices scored",
    table(places.filter(isShown)),
    disclosure("note", `${rest.length} less likely`, () => table(rest), false),
  );
}

function replyView(item, answer, query) {
  const [reply, reasoning, error] =
    [answer.reply, answer.reasoning, answer.error].map((each) => strings[each]);
  return [
    reply != null &&
      titled("Reply", reply ? element("pre", "reply", marked(reply, query)) : note("Empty.")),
    answer.gold != null && answer.gold !== item.gold &&
      note(`The gold of this changed item is ${wordsOf(answer.gold)}.`),
    answer.origin != null && note(strings[answer.origin]),
    reasoning != null && titled("Reasoning", element("pre", "shared", marked(reasoning, query))),
    answer.ranking != null && rankingView(item, answer, query),
    error != null && titled("Error", element("pre", "", marked(error, query))),
  ];
}

function answerView(item, answer, query) {
  return element(
    "div", "alone",
    element("div", "", replyView(item, answer, query)),
    element("div", "", promptView(answer, promptParts(answer), query)),
  );
}

/** Two answers in two columns, with the words that only one of their prompts has shaded. */
function pairView(item, answers, query, lettered) {
  const prompts = answers.map(promptParts);
  const comparable = prompts.every((parts) => parts.length);
  const same = comparable && JSON.stringify(prompts[0]) === JSON.stringify(prompts[1]);
  if (comparable && !same) compareParts(...prompts, tasks[item.task].apart ? 1 : FEWEST_SHARED_WORDS);
  const promptTitle = (answer, n) => `Prompt of ${lettered ? "AB"[n] : settings[answer.setting].name}`;
  const side = (answer, n) => element(
    "div", "side",
    element(
      "div", "",
      element("p", "name", lettered && sideMark(n), nameAndChip(answer, query)),
      replyView(item, answer, query),
    ),
    !same && element("div", "", promptView(answer, prompts[n], query, promptTitle(answer, n))),
  );
  return [
    element("div", "pair", answers.map(side)),
    same && promptView(answers[0], prompts[0], query),
    comparable &&
      note(same ? "Both got this same prompt." : "Shaded words are in only one of the prompts."),
  ];
}

const sideMark = (n) => element("b", "side-mark", "AB"[n]);
