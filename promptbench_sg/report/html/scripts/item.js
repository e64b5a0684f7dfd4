// One item in the list: a line that sums it up, and opens to its answers.

const MOST_CHIPS = 4;
const EXCERPT_LENGTH = 200;
const BEFORE_A_HIT = 60;

/** A model without its provider or maker, unless another model would then have the same name. */
function shortModel(model) {
  const short = (name) => name.replace(name.includes("/") ? /.*\// : /^[^:]*:/, "");
  const isShared = settings.some(({ axes }) => axes.model !== model && short(axes.model) === short(model));
  return isShared ? model : short(model);
}

/** What tells an answer's setting from those of the others beside it: the model, if that does. */
function shortName(answer, answers) {
  const { axes } = settings[answer.setting];
  const others = answers.filter((other) => other !== answer).map((other) => settings[other.setting].axes);
  const differing = Object.keys(axes).filter((axis) => others.some((other) => other[axis] !== axes[axis]));
  if (others.every((other) => other.model !== axes.model)) return shortModel(axes.model);
  return differing.length === 1 ? `${differing[0]} ${axes[differing[0]]}` : settings[answer.setting].name;
}

/** `side` is the key of the settings in view. An item may have answers from only one of their models. */
function chips(answers, side, query) {
  if (answers.length <= MOST_CHIPS) {
    const models = new Set(settingsOf(side).map((each) => settings[each].axes.model));
    const named = answers.length > 1 || models.size > 1;
    return answers.map((answer) => chip(answer, query, named && shortName(answer, answers)));
  }
  const right = answers.filter(isRight).length;
  const judged = answers.filter(isJudged).length;
  const kind = !judged ? "" : right === judged ? "right" : right ? "" : "wrong";
  const text = judged ? `${right} of ${judged} right` : counted(answers.length, "answer");
  return element("span", `chip ${kind}`, text);
}

const searchedTexts = (answer) => ({
  "": textOf(answer.question),
  Reply: strings[answer.reply],
  Reasoning: strings[answer.reasoning],
  Choices: listOf(answer.ranking?.[2]).join(" | "),
});

/** Around the search's hit. Without one it is the question's end, where those on a passage differ. */
function excerpt(answers, query) {
  const flat = (text) => (text ?? "").replace(/\s+/g, " ").trim();
  const cut = (text, start) => {
    const end = start + EXCERPT_LENGTH;
    const head = start > 0 ? text.slice(start, end).replace(/^(\S{0,20} )?/, "… ") : text.slice(0, end);
    return marked(end < text.length ? head.replace(/( \S{0,20})?$/, " …") : head, query);
  };
  for (const pattern of query ? [query.phrase, query.hits] : []) {
    for (const answer of answers) {
      for (const [label, text] of Object.entries(searchedTexts(answer))) {
        const at = flat(text).search(pattern);
        if (at < 0) continue;
        const start = Math.min(at - BEFORE_A_HIT, flat(text).length - EXCERPT_LENGTH);
        return [label && element("small", "", label), cut(flat(text), Math.max(start, 0))];
      }
    }
  }
  const text = flat(textOf(answers.find((answer) => answer.question != null)?.question));
  return cut(text, Math.max(text.length - EXCERPT_LENGTH, 0));
}

/** Each answer beside the other side's that is most like it, and of the same model if one is. */
function likeBesideLike(a, b) {
  const distance = (x, y) => {
    const [own, other] = [x, y].map((answer) => settings[answer.setting].axes);
    const differing = Object.keys(own).filter((axis) => own[axis] !== other[axis]);
    return differing.length + (own.model === other.model ? 0 : Object.keys(own).length);
  };
  const nearest = (x, side) =>
    side.reduce((best, y) => (distance(x, y) < distance(x, best) ? y : best));
  const pairs = b.map((y) => [nearest(y, a), y]);
  const unpaired = a.filter((x) => !pairs.some(([first]) => first === x));
  return [...pairs, ...unpaired.map((x) => [x, nearest(x, b)])]
    .sort((one, other) => a.indexOf(one[0]) - a.indexOf(other[0]));
}

/** The first answer that `counts` is open. */
function answersView({ item, a, b = [], matching }, query, counts) {
  const label = (answer) => element("span", "name", nameAndChip(answer, query));
  if (a.length + b.length === 2) return pairView(item, [...a, ...b], query, b.length > 0);
  const groups = b.length ? likeBesideLike(a, b) : a.map((answer) => [answer]);
  const wanted = matching.find(counts);
  const open = groups.find((answers) => answers.includes(wanted)) ?? groups[0];
  return groups.map((answers) => {
    const content = () => (answers.length > 1
      ? pairView(item, answers, query, true)
      : answerView(item, answers[0], query));
    return disclosure("answer", answers.map(label), content, answers === open);
  });
}

function itemView(row, query, open, counts) {
  const { item, b } = row;
  const chipsOf = (name) => chips(row[name], readAddress().view.get(name), query);
  const sides = b
    ? ["a", "b"].map((name, n) => element("span", "of-side", sideMark(n), chipsOf(name)))
    : chipsOf("a");
  // A changed item may have a gold of its own.
  const golds = [...new Set([item.gold, ...row.shown.map((answer) => answer.gold ?? item.gold)])];
  const gold = item.gold == null ? "no gold label" : ["gold: ", marked(golds.map(wordsOf).join(" → "), query)];
  const summary = [
    element(
      "span", "where",
      marked(tasks[item.task].title, query), element("small", "", marked(item.id, query)),
    ),
    element("span", "excerpt", excerpt(row.shown, query)),
    element("span", "outcome", element("span", "gold", gold), sides),
  ];
  const content = () => {
    const link = element("a", "permalink", "Link to this item");
    link.href = addressWith("items", { item: item.key, page: null });
    return [answersView(row, query, counts), link];
  };
  const node = disclosure("item", summary, content, open);
  node.dataset.key = item.key;
  return node;
}
