"use strict";
// A panel opens because a link names it, which needs no script. This adds what a keyboard needs:
// the focus moves into the panel and stays there, and Escape closes it and gives the focus back.
(() => {
  const openPanel = () => document.querySelector("aside:target");
  let opener = null;

  document.addEventListener("click", (event) => {
    const link = event.target.closest("a");
    if (link && !link.closest("aside") && link.getAttribute("href")?.startsWith("#")) {
      opener = link;
    }
  });

  function moveFocus() {
    const panel = openPanel();
    if (panel) {
      panel.querySelector(".close").focus({ preventScroll: true });
    } else if (location.hash === "#closed" || location.hash === "") {
      opener?.focus({ preventScroll: true });
    }
  }
  addEventListener("hashchange", moveFocus);
  addEventListener("load", moveFocus);

  document.addEventListener("keydown", (event) => {
    const panel = openPanel();
    if (panel && event.key === "Escape") {
      location.hash = "closed";
      moveFocus();
    } else if (panel && event.key === "Tab") {
      const stops = [...panel.querySelectorAll("a[href], summary, [tabindex='0']")].filter(
        (each) => each.matches("summary") || !each.closest("details:not([open])"),
      );
      const [first, last] = event.shiftKey ? [stops.at(-1), stops[0]] : [stops[0], stops.at(-1)];
      if (document.activeElement === last || !panel.contains(document.activeElement)) {
        event.preventDefault();
        first.focus();
      }
    }
  });
})();
