// The item browser. Text reaches the page only as text nodes, and one page of items at a time.
"use strict";

const PAGE_SIZE = 20;
const MOST_CHIPS = 4;
const EXCERPT_LENGTH = 200;
const UNREADABLE = ["unparsed", "refused", "truncated"];

const byId = (id) => document.getElementById(id);
const { settings, tasks, strings, lists, prefixes, items: rows } = JSON.parse(byId("data").text);
const listOf = (number) => lists[number].map((each) => strings[each]);
const textOf = (number) => listOf(number).join("\n");
const number = (value) => value.toLocaleString("en");

function readAnswer([
  setting, status, prediction, correct, prefix, question, shotsUsed, reply, labels, choices,
  logprobs, confidence, error,
]) {
  return {
    setting, status: strings[status], prediction: prediction ?? null, correct, prefix, question,
    shotsUsed, reply, labels, choices, logprobs, confidence, error,
  };
}

const items = rows.map(([task, id, gold, answers]) => (
  { task, id, gold, answers: answers.map(readAnswer) }
));

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter((child) => child != null && child !== false));
  return node;
}

/** A <details> whose content is built when it is first opened. */
function disclosure(className, summary, content, open = false) {
  const node = element("details", className, element("summary", "", ...summary));
  const fill = () => node.append(element("div", "content", ...content()));
  node.open = open;
  if (open) fill();
  else node.addEventListener("toggle", fill, { once: true });
  return node;
}

// Filtering

const FILTERS = {
  all: () => true,
  wrong: (answers) => answers.some((answer) => answer.correct === 0),
  unparsed: (answers) => answers.some((answer) => UNREADABLE.includes(answer.status)),
  failed: (answers) => answers.some((answer) => answer.status === "failed"),
  disagree: (_, item) => {
    const given = item.answers.filter((answer) => answer.status !== "failed");
    return given.some((answer) => answer.prediction !== given[0].prediction);
  },
};

let lowerStrings = null;

/** Searches each distinct string once, however many items share it. */
function matcher(query) {
  if (!query) return () => true;
  lowerStrings ??= strings.map((text) => text.toLowerCase());
  const inString = lowerStrings.map((text) => text.includes(query));
  const inList = lists.map((list) => list.some((each) => inString[each]));
  return (answers, item) =>
    item.id.toLowerCase() === query ||
    item.gold.some((each) => inString[each]) ||
    answers.some((a) => inList[a.question] || inList[a.choices] || inString[a.reply]);
}

function chosenAnswers(item, setting) {
  return setting === "" ? item.answers : item.answers.filter((a) => a.setting === +setting);
}

let found = [];
let page = 0;

function applyFilters() {
  const [task, setting] = [byId("task").value, byId("setting").value];
  const passes = FILTERS[byId("only").value];
  const matches = matcher(byId("search").value.trim().toLowerCase());
  found = items.filter((item) => {
    if (task !== "" && item.task !== +task) return false;
    const answers = chosenAnswers(item, setting);
    return answers.length > 0 && passes(answers, item) && matches(answers, item);
  });
  showPage(0);
}

function showPage(wanted) {
  const last = Math.max(Math.ceil(found.length / PAGE_SIZE) - 1, 0);
  page = Math.min(Math.max(wanted, 0), last);
  const start = page * PAGE_SIZE;
  const shown = found.slice(start, start + PAGE_SIZE);
  byId("list").replaceChildren(...shown.map(itemView));
  byId("count").textContent = found.length
    ? `${number(start + 1)}–${number(start + shown.length)} of ${number(found.length)} items`
    : "No item matches";
  // Not `disabled`, which would drop the keyboard's focus on reaching either end.
  byId("previous").setAttribute("aria-disabled", page === 0);
  byId("next").setAttribute("aria-disabled", page === last);
}

// One item

function chip(answer) {
  const [kind, sign] = answer.status !== "ok" ? ["problem", "! "]
    : answer.correct === 1 ? ["right", "✓ "]
    : answer.correct === 0 ? ["wrong", "✗ "]
    : ["", ""];
  const text = answer.status === "ok" ? strings[answer.prediction] : answer.status;
  const node = element("span", `chip ${kind}`, sign + text);
  node.title = settings[answer.setting];
  return node;
}

function chips(answers) {
  if (answers.length <= MOST_CHIPS) return answers.map(chip);
  const judged = answers.filter((answer) => answer.correct != null);
  const right = judged.filter((answer) => answer.correct).length;
  const text = judged.length ? `${right} of ${judged.length} right` : `${answers.length} answers`;
  return [element("span", "chip", text)];
}

/** The end of a question, which is what tells those on one passage apart. */
function excerpt(answers) {
  const asked = answers.find((answer) => answer.question != null);
  const text = asked ? textOf(asked.question).replace(/\s+/g, " ").trim() : "";
  if (text.length <= EXCERPT_LENGTH) return text;
  return "…" + text.slice(-EXCERPT_LENGTH).replace(/^\S{0,20} /, " ");
}

function itemView(item) {
  const answers = chosenAnswers(item, byId("setting").value);
  const gold = item.gold.map((each) => strings[each]).join(" | ");
  const summary = [
    element("span", "where", tasks[item.task], element("small", "", item.id)),
    element("span", "excerpt", excerpt(answers)),
    element("span", "outcome",
      element("span", "gold", gold ? `gold: ${gold}` : "no gold label"), ...chips(answers)),
  ];
  return disclosure("item", summary, () => answers.map((answer, position) => disclosure(
    "answer",
    [element("span", "name", settings[answer.setting]), chip(answer)],
    () => answerView(item, answer),
    position === 0,
  )));
}

function answerView(item, answer) {
  const titled = (title, ...content) => [element("h4", "", title), ...content];
  const outcome = [];
  if (answer.reply != null) {
    const reply = strings[answer.reply];
    outcome.push(...titled("Reply", reply ? element("pre", "reply", reply) : note("Empty.")));
  }
  if (answer.logprobs) outcome.push(...titled("Log-probabilities", logprobView(item, answer)));
  if (typeof answer.confidence === "number") {
    const share = (100 * answer.confidence).toFixed(1);
    outcome.push(note(`Confidence after any normalisation and calibration: ${share}%`));
  }
  if (answer.error != null) outcome.push(...titled("Error", element("pre", "", strings[answer.error])));
  return [
    element("div", "", ...titled("Prompt", ...promptView(answer))),
    element("div", "", ...outcome),
  ];
}

function note(text) {
  return element("p", "note", text);
}

function promptView(answer) {
  if (answer.prefix == null || answer.question == null) return [note("No prompt was recorded.")];
  const prefix = prefixes[answer.prefix];
  const instruction = strings[prefix.instruction];
  const shots = prefix.shots
    .slice(0, answer.shotsUsed ?? undefined)
    .map(([body, label]) => [textOf(body), strings[label]]);
  const question = textOf(answer.question);
  const dropped = shots.length < prefix.shots.length &&
    note(`Too long in full: ${shots.length} of ${prefix.shots.length} shots were sent.`);
  if (prefix.form === "text") {
    const parts = shots.map((shot) => shot.join(prefix.separator));
    if (instruction) parts.unshift(instruction);
    const before = parts.map((part) => part + prefix.shotSeparator).join("");
    return [dropped, element("pre", "prompt", element("span", "shared", before), question)];
  }
  const turn = (role, text, className) =>
    element("div", "turn", element("small", "", role), element("pre", className, text));
  return [
    dropped,
    instruction ? turn("system", instruction, "shared") : null,
    ...shots.flatMap(([body, label]) =>
      [turn("user", body, "shared"), turn("assistant", label, "shared")]),
    turn("user", question, ""),
  ];
}

function logprobView(item, answer) {
  const choices = listOf(answer.choices);
  const row = (tag, ...texts) => element("tr", "", ...texts.map((text) => element(tag, "", text)));
  const body = lists[answer.labels].map((label, position) => {
    const value = answer.logprobs[position];
    const roles = [item.gold.includes(label) && "gold", label === answer.prediction && "chosen"];
    return row(
      "td",
      element("span", "", strings[label], element("small", "", roles.filter(Boolean).join(", "))),
      element("code", "", JSON.stringify(choices[position])),
      typeof value === "number" ? value.toFixed(3) : value ?? "outside the top k",
    );
  });
  return element("table", "logprobs", row("th", "Label", "Text", "Sum"), ...body);
}

// Controls

for (const id of ["task", "setting", "only"]) byId(id).addEventListener("change", applyFilters);
byId("search").addEventListener("input", applyFilters);
byId("previous").addEventListener("click", () => showPage(page - 1));
byId("next").addEventListener("click", () => showPage(page + 1));

function showConfusions() {
  document.querySelectorAll("#confusions .matrices").forEach((group, position) => {
    group.hidden = position !== (byId("confused")?.selectedIndex ?? 0);
  });
}

byId("confused")?.addEventListener("change", showConfusions);
// After loading, by when a browser has restored the controls of an earlier visit.
addEventListener("pageshow", () => {
  showConfusions();
  applyFilters();
});
