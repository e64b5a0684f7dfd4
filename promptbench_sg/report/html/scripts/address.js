// All that the reader has chosen lives in the address, as #section?name=value&name=value.
// So every view has a link, and a reload or the Back button brings it back.

/** These say which items are listed. The other names belong to the sections above. */
const FILTER_NAMES = ["task", "a", "b", "scored", "only", "gold", "predicted", "category", "q"];
const ITEM_NAMES = [...FILTER_NAMES, "page", "item"];
/** The state of an entry in the history. One that was left by a link also has that link's number. */
const VISITED = {};
const linksAbove = () => all("main a:not(#items a), nav a");

function readAddress(hash = location.hash) {
  const [section, ...rest] = hash.slice(1).split("?");
  return { section, view: new URLSearchParams(rest.join("?")) };
}

/** The present address, with some names set to a value, to several, or to nothing. */
function addressWith(section, changes) {
  const { view } = readAddress();
  for (const [name, values] of Object.entries(changes)) {
    view.delete(name);
    for (const value of [values].flat()) if (value) view.append(name, value);
  }
  const query = view.toString();
  return `#${section}${query && "?"}${query}`;
}

/** For a change that is already on screen, or too small for the Back button to stop at. */
function amendAddress(section, changes) {
  history.replaceState(VISITED, "", addressWith(section, changes));
}

function go(section, changes) {
  const address = addressWith(section, changes);
  if (address !== location.hash) history.pushState(VISITED, "", address);
  render();
}

function render() {
  const { section, view } = readAddress();
  document.body.dataset.section = section;
  showOverview(view);
  showItems(view);
}

function scrollToView() {
  const { section } = readAddress();
  const item = section === "items" && document.querySelector(".item[open] > summary");
  const target = item || byId(section);
  target?.scrollIntoView();
  target?.focus({ preventScroll: true });
}

/** A link that says which items to list replaces the filters, and leaves the rest as it is. */
function follow(event) {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  history.replaceState({ leftBy: linksAbove().indexOf(link) }, "");
  const { section, view } = readAddress(link.getAttribute("href"));
  const names = view.toString() ? ITEM_NAMES : [];
  go(section, Object.fromEntries(names.map((name) => [name, view.getAll(name)])));
  scrollToView();
}

/** Where the reader has been before, the browser restores the place, and we restore the focus. */
function arrive() {
  render();
  if (!history.state) {
    history.replaceState(VISITED, "");
    scrollToView();
  }
  const link = linksAbove()[history.state.leftBy];
  link?.focus({ preventScroll: true });
  // Only after the browser has scrolled.
  requestAnimationFrame(() => setTimeout(() => link?.scrollIntoView({ block: "nearest" })));
}
