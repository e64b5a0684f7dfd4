// Building elements. Users' text reaches the page only as text nodes.

const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children.flat(Infinity)) {
    if (child != null && child !== false) node.append(child);
  }
  return node;
}

const note = (...content) => element("p", "note", content);

/** A <details> whose content is built when it is first opened. */
function disclosure(className, summary, content, open) {
  const node = element("details", className, element("summary", "", summary));
  const fill = () => node.append(element("div", "content", content()));
  node.open = open;
  if (open) fill();
  else node.addEventListener("toggle", fill, { once: true });
  return node;
}
