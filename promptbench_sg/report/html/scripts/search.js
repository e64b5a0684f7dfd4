// Finding items by their text, and marking what was found.

/** What the page itself adds around an item's text, and a reader may copy along with it. */
const DECORATION = /[…✓✗]|\bgold:/giu;

const PUNCTUATION = { "'": "['‘’ʼ`´]", '"': '["“”„«»]', "-": "[‐‑–—−\\-]" };
/** Unicode does not take a stroke for an accent. */
const STROKED = { ø: "o", ł: "l", đ: "d", ħ: "h" };
const withoutAccents = (text) => text.normalize("NFD").replace(/[\u0300-\u036f]/g, "").normalize()
  .replace(/[øłđħ]/giu, (letter) => STROKED[letter.toLowerCase()]);

/** A letter -> its accented forms in Latin, Greek and Cyrillic. */
const ACCENTED = new Map();
for (const [first, last] of [[0xc0, 0x4ff], [0x1e00, 0x1fff]]) {
  for (let code = first; code <= last; code++) {
    const letter = String.fromCodePoint(code);
    const base = withoutAccents(letter).toLowerCase();
    if (/^\p{L}$/u.test(base) && base !== letter.toLowerCase()) {
      ACCENTED.set(base, (ACCENTED.get(base) ?? base) + letter);
    }
  }
}

/** The pattern of a term, which matches it with any accents, quotes, dashes and spacing. */
function source(term) {
  return term.replace(/\s+|./gsu, (each) => {
    if (!each.trim()) return "\\s+";
    if (ACCENTED.has(each.toLowerCase())) return `[${ACCENTED.get(each.toLowerCase())}]\\p{M}*`;
    return PUNCTUATION[each] ?? each.replace(/[\\^$.*+?()[\]{}|]/, "\\$&");
  });
}

/** Every word must occur, in any order. Words in double quotes must follow one another. */
function readQuery(text) {
  const plain = Object.entries(PUNCTUATION).reduce(
    (folded, [mark, kinds]) => folded.replace(new RegExp(kinds, "g"), mark),
    withoutAccents(text).replace(DECORATION, " "),
  );
  const terms = [...plain.matchAll(/"([^"]+)"|[^\s"]+/gu)]
    .map((found) => (found[1] ?? found[0]).trim())
    .filter(Boolean);
  if (!terms.length) return null;
  const phrase = source(plain.trim());
  const longestFirst = terms.toSorted((a, b) => b.length - a.length).map(source);
  return {
    id: text.trim().toLowerCase(),
    terms: terms.map((term) => new RegExp(source(term), "iu")),
    phrase: new RegExp(phrase, "iu"),
    hits: new RegExp([phrase, ...longestFirst].join("|"), "giu"),
  };
}

/** Tests each distinct text once, however many items share it. */
function finder(pattern) {
  const once = (read) => {
    const known = [];
    return (key) => key != null && (known[key] ??= pattern.test(read(key)));
  };
  const inString = once((key) => strings[key]);
  const inList = once(textOf);
  const inValue = once(wordsOf);
  const inPrefix = once((key) => {
    const { instruction, shots } = prefixes[key];
    const parts = shots.flatMap(([body, label]) => [textOf(body), strings[label]]);
    return [strings[instruction], ...parts].join("\n");
  });
  const inAnswer = (answer) =>
    inList(answer.question) || inString(answer.reply) || inValue(answer.prediction) ||
    inString(answer.reasoning) || inString(answer.error) ||
    inList(answer.ranking?.[1]) || inList(answer.ranking?.[2]) ||
    (answer.status !== "ok" && pattern.test(answer.status));
  const own = ({ item, shown }) =>
    pattern.test(`${tasks[item.task].title} ${item.id}`) || inValue(item.gold) ||
    shown.some(inAnswer);
  return { own, anywhere: (row) => own(row) || row.shown.some((a) => inPrefix(a.prefix)) };
}

/**
 * An exact id comes first, then the words as one phrase, then the rest. The instruction and the
 * shots count only if nothing else matches, since a word in them is in every prompt.
 */
function searched(rows, query) {
  if (!query) return { rows, inSharedText: false };
  const finders = query.terms.map(finder);
  const phrase = finders.length > 1 ? finder(query.phrase) : finders[0];
  const isNamed = ({ item }) => [item.id, item.key, `${tasks[item.task].title} ${item.id}`]
    .some((name) => name.toLowerCase() === query.id);
  const ranks = [[], [], []];
  for (const row of rows) {
    if (isNamed(row)) ranks[0].push(row);
    else if (finders.every((each) => each.own(row))) ranks[phrase.own(row) ? 1 : 2].push(row);
  }
  if (ranks.some((rank) => rank.length)) return { rows: ranks.flat(), inSharedText: false };
  const shared = rows.filter((row) => finders.every((each) => each.anywhere(row)));
  return { rows: shared, inSharedText: shared.length > 0 };
}

function marked(text, query) {
  if (!query) return [text];
  const parts = [];
  let end = 0;
  for (const found of text.matchAll(query.hits)) {
    parts.push(text.slice(end, found.index), element("mark", "", found[0]));
    end = found.index + found[0].length;
  }
  return [...parts, text.slice(end)];
}
