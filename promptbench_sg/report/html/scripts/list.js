// The list of items and its controls. Only one page of items is ever in the document.

const PAGE_SIZE = 20;
const MOST_LABELS_OFFERED = 200;
const NOT_KNOWN = "–";
let shownPage = 1;

function showItems(view) {
  const unknown = unknownNames(view);
  const scope = unknown.length ? [] : rowsInScope(view);
  const query = readQuery(view.get("q") ?? "");
  const { rows, inSharedText } = searched(withLabels(scope, view), query);
  const kinds = kindsOf(view);
  showControls(view, scope);
  showKinds(view, kinds, rows);
  const test = kinds[(!unknown.length && view.get("only")) || ""][2];
  const listed = rows.filter(test);
  showPage(view, listed, query, test.counts);
  const keys = new Set(listed.map((row) => row.item.key));
  const missing = view.getAll("item").filter((key) => !keys.has(key));
  byId("remark").textContent =
    unknown.length ? `This link names something that is not in this report: ${unknown.join(", ")}.`
    : missing.length ? `This link names an item that is not in this list: ${missing.join(", ")}.`
    : inSharedText ? "Found only in the instruction or the shots, which many items share."
    : whatCountsAsWrong(scope);
}

/** A rating is never exactly right. */
function whatCountsAsWrong(rows) {
  const rated = [...new Set(rows.map((row) => tasks[row.item.task]))].filter((task) => task.farOff);
  return rated
    .map(({ title, farOff }) =>
      `On ${title}, a rating counts as wrong if it is over ${number(farOff)} from the gold.`)
    .join(" ");
}

function showControls(view, scope) {
  const predictions = scope.flatMap((row) => row.shown.map((answer) => answer.prediction));
  offerLabels(byId("gold"), view, scope.map((row) => row.item.gold), labelsOf);
  offerLabels(byId("predicted"), view, predictions, labelsOf);
  offerLabels(byId("category"), view, scope.map((row) => row.item.categories), listOf);
  byId("category").parentElement.hidden = byId("category").length === 1;
  for (const name of ["task", "a", "b", "gold", "predicted", "category", "q"]) {
    const value = view.get(name) ?? "";
    if (byId(name).value !== value) byId(name).value = value;
  }
  byId("scored").checked = view.has("scored");
  byId("clear").hidden = !FILTER_NAMES.some((name) => view.has(name));
  const sides = ["a", "b"].map((name) => selections.get(view.get(name)));
  byId("sides").replaceChildren(...(sides.every(Boolean) ? sidesView(sides) : []));
  byId("swap").hidden = !sides.every(Boolean);
}

/** The commonest labels, since a task such as ReCoRD has thousands. */
function offerLabels(select, view, keys, read) {
  const [ofKeys, ofLabels] = [new Map(), new Map()];
  for (const key of keys) ofKeys.set(key, (ofKeys.get(key) ?? 0) + 1);
  for (const [key, count] of ofKeys) {
    for (const label of read(key)) ofLabels.set(label, (ofLabels.get(label) ?? 0) + count);
  }
  const commonest = [...ofLabels].sort((x, y) => y[1] - x[1]).slice(0, MOST_LABELS_OFFERED);
  const labels = new Set([...commonest.map(([label]) => label), view.get(select.id)].filter(Boolean));
  const ordered = [...labels].sort(new Intl.Collator("en", { numeric: true }).compare);
  select.replaceChildren(new Option("Any", ""), ...ordered.map((x) => new Option(x, x)));
}

/** What sets two sides apart, as "template: classic → instruct". */
function sidesView(sides) {
  const levels = (side, axis) =>
    [...new Set(side.map((each) => settings[each].axes[axis]))].join(", ");
  return Object.keys(settings[0].axes)
    .filter((axis) => levels(sides[0], axis) !== levels(sides[1], axis))
    .filter((axis) => sides.every((side) => levels(side, axis) !== NOT_KNOWN))
    .map((axis) => element(
      "div", "",
      element("dt", "", axis),
      element("dd", "", sides.map((side) => levels(side, axis)).join(" → ")),
    ));
}

/** A button for each kind of item that there is, with its count. */
function showKinds(view, kinds, rows) {
  const chosen = view.get("only") ?? "";
  const pooled = rows.some((row) => row.a.length > 1 || row.b?.length > 1);
  const counts = new Map(
    Object.entries(kinds).map(([key, [, , test]]) => [key, rows.filter(test).length]),
  );
  // That B fixed nothing is worth saying beside what it broke.
  const always = counts.get("fixed") || counts.get("broke") ? ["", "fixed", "broke"] : [""];
  const isOffered = (key) => (key === "unread"
    ? UNREAD.filter((status) => counts.get(status)).length > 1
    : counts.get(key) > 0 || always.includes(key));
  const hadFocus = byId("only").contains(document.activeElement);
  const buttons = Object.keys(kinds).filter((key) => key === chosen || isOffered(key)).map((key) => {
    const [label, pooledLabel] = kinds[key];
    const count = element("b", "", number(counts.get(key)));
    const button = element("button", "", (pooled && pooledLabel) || label, " ", count);
    button.value = key;
    button.setAttribute("aria-pressed", key === chosen);
    return button;
  });
  byId("only").replaceChildren(...buttons);
  if (hadFocus) buttons.find((button) => button.value === chosen)?.focus({ preventScroll: true });
}

/** `counts` tells the answers for which the rows are listed. */
function showPage(view, rows, query, counts = () => true) {
  const open = view.getAll("item");
  const linked = rows.findIndex((row) => open.includes(row.item.key));
  const last = Math.max(Math.ceil(rows.length / PAGE_SIZE), 1);
  const wanted = linked < 0 ? parseInt(view.get("page")) || 1 : Math.floor(linked / PAGE_SIZE) + 1;
  shownPage = Math.min(Math.max(wanted, 1), last);
  const start = (shownPage - 1) * PAGE_SIZE;
  const shown = rows.slice(start, start + PAGE_SIZE);
  byId("list").replaceChildren(
    ...shown.map((row) => itemView(row, query, open.includes(row.item.key), counts)),
  );
  byId("count").textContent = rows.length
    ? `${number(start + 1)}–${number(start + shown.length)} of ${counted(rows.length, "item")}`
    : "No item matches";
  // Not `disabled`, which would drop the keyboard's focus on reaching either end.
  for (const button of all("[data-step]")) {
    button.setAttribute("aria-disabled", shownPage === (button.dataset.step < 0 ? 1 : last));
  }
  byId("below").hidden = last === 1;
}

function listenToItemControls() {
  const filter = (changes) => go("items", { page: null, item: null, ...changes });
  const on = (id, type, listener) => byId(id).addEventListener(type, listener);
  for (const name of ["gold", "predicted", "category"]) {
    on(name, "change", () => filter({ [name]: byId(name).value }));
  }
  on("task", "change", () => {
    filter({ task: byId("task").value, gold: null, predicted: null, category: null });
  });
  on("a", "change", () => filter(byId("a").value ? { a: byId("a").value } : { a: null, ...alone() }));
  on("b", "change", () => filter(byId("b").value ? beside(byId("b").value) : alone()));
  on("swap", "click", () => filter({ a: byId("b").value, b: byId("a").value }));
  on("scored", "change", () => filter({ scored: byId("scored").checked && "yes" }));
  on("clear", "click", () => filter(Object.fromEntries(ITEM_NAMES.map((name) => [name, null]))));
  on("only", "click", ({ target }) => {
    if (target.closest("button")) filter({ only: target.closest("button").value });
  });
  on("q", "input", () => {
    // A search is one step for the Back button, however many keys it takes.
    if (!readAddress().view.has("q")) return filter({ q: byId("q").value });
    amendAddress("items", { q: byId("q").value, page: null, item: null });
    return render();
  });
  for (const button of all("[data-step]")) {
    button.addEventListener("click", () => {
      if (button.getAttribute("aria-disabled") === "true") return;
      filter({ page: shownPage + Number(button.dataset.step) });
      if (byId("below").contains(button)) byId("count").scrollIntoView();
    });
  }
  byId("list").addEventListener("toggle", rememberOpenItems, { capture: true });
}

/** The changes that end a comparison, and those that start one. */
function alone() {
  const only = readAddress().view.get("only");
  return { b: null, only: Object.hasOwn(KINDS_ALONE, only) ? only : null };
}

function beside(b) {
  const taken = new Set(selections.get(b));
  const other = [...selections].find(([, each]) =>
    each.length === taken.size && !each.some((n) => taken.has(n)));
  return { a: byId("a").value || (other?.[0] ?? b), b };
}

function rememberOpenItems() {
  const item = [...document.querySelectorAll(".item[open]")].map((node) => node.dataset.key);
  if (item.join() === readAddress().view.getAll("item").join()) return;
  amendAddress("items", { item, page: shownPage > 1 && shownPage });
}
