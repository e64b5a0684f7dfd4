// The items and their answers, unpacked from what items.py wrote.

const DATA = JSON.parse(document.getElementById("data").text);
const { settings, tasks, strings, lists, values, prefixes } = DATA;
/** What a link can name: key -> the numbers of some settings, or of some tasks. */
const selections = new Map(DATA.selections);
const taskSets = new Map(DATA.taskSets);

const listOf = (number) => (number == null ? [] : lists[number].map((each) => strings[each]));
const textOf = (number) => listOf(number).join("\n");
/** A gold or a prediction in words. */
const wordsOf = (number) => strings[values[number][0]];
/** Equal for answers that the scorer does not tell apart, as "Paris" and "paris". */
const seenAs = (number) => (number == null ? null : values[number][2]);
const labelsOf = (number) => (number == null ? [] : listOf(values[number][1]));

function readAnswer([
  setting, status, outcome, scored, prediction, prefix, question, reply, shotsUsed, ranking, error,
  origin, reasoning, extracted, gold, accepted,
]) {
  return {
    setting, status: strings[status], outcome: strings[outcome], scored, prediction, prefix,
    question, reply, shotsUsed, ranking, error, origin, reasoning, extracted, gold, accepted,
  };
}

function readItems(rows) {
  const seen = new Map();
  return rows.map(([task, id, gold, group, categories, suspect, answers]) => {
    // Runs on different files can give one id to different items.
    const name = `${tasks[task].key}/${id}`;
    seen.set(name, (seen.get(name) ?? 0) + 1);
    const key = seen.get(name) > 1 ? `${name}~${seen.get(name)}` : name;
    return { key, task, id, gold, group, categories, suspect, answers: answers.map(readAnswer) };
  });
}

const items = readItems(DATA.items);

const answerText = (answer) => (answer.status === "ok" ? wordsOf(answer.prediction) : answer.status);

/** The prompt as it was sent, in parts. Those that every item shares are `shared`. */
function promptParts(answer) {
  if (answer.prefix == null || answer.question == null) return [];
  const prefix = prefixes[answer.prefix];
  const instruction = strings[prefix.instruction];
  const shots = prefix.shots
    .slice(0, answer.shotsUsed ?? undefined)
    .map(([body, label]) => [textOf(body), strings[label]]);
  const question = textOf(answer.question);
  if (prefix.form === "text") {
    const parts = shots.map((shot) => shot.join(prefix.separator));
    if (instruction) parts.unshift(instruction);
    const before = parts.map((part) => part + prefix.shotSeparator).join("");
    return [{ text: before, shared: true }, { text: question }];
  }
  const turn = (role, text) => ({ role, text, shared: true });
  return [
    ...(instruction ? [turn("system", instruction)] : []),
    ...shots.flatMap(([body, label]) => [turn("user", body), turn("assistant", label)]),
    { role: "user", text: question },
  ];
}
