// The sections above the items. They are all in the document, and the address says what is shown.

const all = (selector) => [...document.querySelectorAll(selector)];

/**
 * <select data-switch="NAME"> shows the elements whose data-NAME is its value, or all for "*".
 * <button data-fold="KEY"> shows those whose data-under is KEY.
 */
function showOverview(view) {
  for (const select of all("[data-switch]")) {
    const name = select.dataset.switch;
    select.value = view.get(name);
    if (select.selectedIndex < 0) select.selectedIndex = 0;
    for (const node of all(`[data-${name}]`)) {
      node.hidden = select.value !== "*" && node.dataset[name] !== select.value;
    }
  }
  const open = new Set(view.getAll("open"));
  for (const button of all("[data-fold]")) {
    button.setAttribute("aria-expanded", open.has(button.dataset.fold));
  }
  for (const node of all("[data-under]")) node.hidden = !open.has(node.dataset.under);
}

function listenToOverview() {
  const sectionOf = (node) => node.closest("section").id;
  for (const select of all("[data-switch]")) {
    select.addEventListener("change", () => {
      go(sectionOf(select), { [select.dataset.switch]: select.selectedIndex > 0 && select.value });
    });
  }
  for (const button of all("[data-fold]")) {
    button.addEventListener("click", () => {
      const open = new Set(readAddress().view.getAll("open"));
      if (!open.delete(button.dataset.fold)) open.add(button.dataset.fold);
      go(sectionOf(button), { open: [...open] });
    });
  }
  // Paper cannot be clicked, and a warning must not be left off it.
  addEventListener("beforeprint", () => all(".remarks").forEach((node) => { node.open = true; }));
}
