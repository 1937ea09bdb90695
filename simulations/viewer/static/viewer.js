// Every view works without this. It adds keys, fetches slow parts late, and keeps live pages fresh.
"use strict";

const REFRESH_MS = 2000;
const ARROWS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };
const FOCUSABLE = "a, button, input, select, [tabindex]";

async function fetchMain(url) {
  const page = new DOMParser().parseFromString(await (await fetch(url)).text(), "text/html");
  return page.querySelector("main");
}

async function fill(placeholder) {
  const main = await fetchMain(placeholder.dataset.from);
  placeholder.replaceWith(...main.querySelectorAll("section"));
}

// Only what has changed is replaced, so that a half-filled form and the focus stay.
async function refresh() {
  const main = document.querySelector("main");
  const fresh = await fetchMain(location.href).catch(() => null);
  if (fresh) {
    const focused = [...main.querySelectorAll(FOCUSABLE)].indexOf(document.activeElement);
    const parts = [...fresh.children];
    if (parts.length !== main.children.length) main.replaceChildren(...parts);
    else parts.forEach((part, place) => part.isEqualNode(main.children[place]) || main.children[place].replaceWith(part));
    main.querySelectorAll(FOCUSABLE)[focused]?.focus({ preventScroll: true });
  }
  if (!fresh || "live" in fresh.dataset) setTimeout(refresh, REFRESH_MS);
}

function describePoint({ target }) {
  const title = target.closest?.("figure a")?.querySelector("title");
  if (title) target.closest("figure").querySelector("figcaption").textContent = title.textContent;
}

function onKey(event) {
  const { key, target } = event;
  if (event.metaKey || (event.ctrlKey && !event.getModifierState("AltGraph"))) return;
  if (target.matches("input, select")) return;
  const points = [...(target.closest("figure")?.querySelectorAll("a[href]") ?? [])];
  let next;
  if (key in ARROWS && !event.altKey) {
    const step = ARROWS[key];
    next = points.at((points.includes(target) ? points.indexOf(target) + step : Math.min(step, 0)) % points.length);
  } else if (key === "/") next = document.querySelector("input[type=search]");
  else [...document.querySelectorAll("a[data-key]")].find((link) => link.dataset.key === key)?.click();
  if (next) {
    event.preventDefault();
    next.focus();
    describePoint({ target: next });
  }
}

document.addEventListener("keydown", onKey);
document.addEventListener("mouseover", describePoint);
document.querySelectorAll("[data-from]").forEach(fill);
if (document.querySelector("main[data-live]")) setTimeout(refresh, REFRESH_MS);
