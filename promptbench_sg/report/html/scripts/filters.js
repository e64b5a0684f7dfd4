// Which items a view lists. A row is an item with its answers from side `a`, and perhaps side `b`.

const UNREAD = ["unparsed", "refused", "truncated", "too_long"];
const isRight = (answer) => answer.outcome === "right" || answer.outcome === "close";
const isWrong = (answer) => answer.outcome === "wrong" || answer.outcome === "far off";
const isJudged = (answer) => answer.outcome != null;
const withStatus = (status) => some((answer) => answer.status === status);

/** A test of a row, which keeps the test of the answers that it rests on. */
function some(counts) {
  return Object.assign((row) => row.matching.some(counts), { counts });
}

/** Answers that are all right do not differ, even where the gold accepts several. */
function disagree(answers) {
  const given = answers.filter((answer) => answer.status !== "failed");
  const isAlike = (answer) => seenAs(answer.prediction) === seenAs(given[0].prediction);
  return !given.every(isAlike) && given.some((answer) => answer.outcome !== "right");
}

/** NaN where right and wrong do not apply, so that every comparison with it is false. */
const shareRight = (answers) => answers.filter(isRight).length / answers.filter(isJudged).length;

const both = (share) => (row) => shareRight(row.a) === share && shareRight(row.b) === share;

/** Key -> [label, the label where a side has several settings, test]. */
const KINDS_OF_ANSWER = {
  unread: ["No answer", null, some((answer) => UNREAD.includes(answer.status))],
  unparsed: ["Unparsed", null, withStatus("unparsed")],
  refused: ["Refused", null, withStatus("refused")],
  truncated: ["Truncated", null, withStatus("truncated")],
  too_long: ["Too long", null, withStatus("too_long")],
  extracted: ["Extracted", null, some((answer) => answer.extracted)],
  failed: ["Failed", null, withStatus("failed")],
  accepted: ["Accepted", null, some((answer) => answer.accepted)],
  slipped: ["Accepted but wrong", null, some((answer) => answer.accepted && isWrong(answer))],
};
const KINDS_ALONE = {
  "": ["All", null, () => true],
  right: ["Right", "Always right", (row) => shareRight(row.a) === 1],
  wrong: ["Wrong", "Ever wrong", some(isWrong)],
  disagree: ["Answers differ", null, (row) => disagree(row.a)],
  suspect: ["All models agree against the gold", null, (row) => row.item.suspect],
  ...KINDS_OF_ANSWER,
};
const KINDS_BESIDE = {
  "": ["All", null, () => true],
  fixed: ["B fixed", "B more often right", (row) => shareRight(row.b) > shareRight(row.a)],
  broke: ["B broke", "B less often right", (row) => shareRight(row.b) < shareRight(row.a)],
  right: ["Both right", "Always right", both(1)],
  wrong: ["Both wrong", "Always wrong", both(0)],
  disagree: ["Answers differ", null, (row) => disagree(row.shown)],
  ...KINDS_OF_ANSWER,
};

const kindsOf = (view) => (view.get("b") ? KINDS_BESIDE : KINDS_ALONE);

/** The names in a link that mean nothing here, as when it was made for another report. */
function unknownNames(view) {
  const known = {
    task: taskSets, a: selections, b: selections, only: new Set(Object.keys(kindsOf(view))),
  };
  return Object.entries(known)
    .map(([name, keys]) => (keys.has(view.get(name)) ? null : view.get(name)))
    .filter(Boolean);
}

const settingsOf = (key) => (key ? selections.get(key) : settings.map((_, n) => n));

/** By task and setting alone. Side by side, these are the items that both sides have. */
function rowsInScope(view) {
  const chosen = view.get("task") ? new Set(taskSets.get(view.get("task"))) : null;
  const [inA, inB] = ["a", "b"].map((name) => new Set(settingsOf(view.get(name))));
  const beside = Boolean(view.get("b"));
  const rows = items.filter(({ task }) => (chosen ? chosen.has(task) : !tasks[task].apart)).map((item) => {
    const a = item.answers.filter((answer) => inA.has(answer.setting));
    const b = beside ? item.answers.filter((answer) => inB.has(answer.setting)) : undefined;
    return { item, a, b, shown: beside ? [...a, ...b] : a };
  });
  // `scored` may name further settings, for a figure that uses only what those have as well.
  const scorers = new Set([...inA, ...(beside ? inB : []), ...selections.get(view.get("scored")) ?? []]);
  return (view.has("scored") ? scoredByAll(rows, scorers) : rows)
    .filter((row) => row.a.length && row.b?.length !== 0);
}

/** Items that are scored together, as a question's answers in MultiRC, count all or not at all. */
function scoredByAll(rows, scorers) {
  const scoredBy = ({ item }) => item.answers.filter((a) => a.scored && scorers.has(a.setting));
  const ofTask = tasks.map(() => new Set());
  for (const row of rows) scoredBy(row).forEach((a) => ofTask[row.item.task].add(a.setting));
  const missing = (row) => ofTask[row.item.task].size - scoredBy(row).length;
  const started = rows.filter((row) => scoredBy(row).length);
  const broken = new Set(started.filter(missing).map((row) => row.item.group));
  broken.delete(null);
  return started.filter((row) => !missing(row) && !broken.has(row.item.group));
}

/** `matching` becomes those of a row's answers that give the wanted prediction. */
function withLabels(rows, view) {
  const has = (name, read) => {
    const [label, known] = [view.get(name), []];
    return (key) => !label || (key != null && (known[key] ??= read(key).includes(label)));
  };
  const [isGold, isPredicted] = [has("gold", labelsOf), has("predicted", labelsOf)];
  const isInCategory = has("category", listOf);
  return rows.filter((row) => {
    row.matching = row.shown.filter((answer) => isPredicted(answer.prediction));
    return row.matching.length && isGold(row.item.gold) && isInCategory(row.item.categories);
  });
}
