// Every page works without this. It keeps the reader's place: evidence, actions and live updates
// replace a part of the page with the server's own rendering of it. It builds no markup itself.

const POLL_MS = 1500;
const NOTICE_MS = 6000;
const ROWS = "main :is(a.row[href], [data-row])";

const main = document.querySelector("main");
const pane = document.querySelector("#pane");
const notice = document.querySelector("#notice");

/** The address, less the open event, that the main part shows. */
let shown = withEvent(null);
/** Counts the reader's steps, so that a slow answer never replaces a later one. */
let step = 0;

function withEvent(seq) {
  const url = new URL(location.href);
  url.hash = "";
  url.searchParams.delete("done");
  url.searchParams.delete("event");
  if (seq) url.searchParams.set("event", seq);
  return url.href;
}

function openEvent() {
  return new URLSearchParams(location.search).get("event");
}

async function load(url, options) {
  const response = await fetch(url, options);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok) throw new Error((page.querySelector(".cause") ?? page.body).textContent);
  return page;
}

function tell(message) {
  notice.replaceChildren(message);
  if (message.className === "done") setTimeout(() => message.remove(), NOTICE_MS);
}

function complain(error) {
  const message = document.createElement("p");
  message.className = "failed";
  message.textContent =
    error instanceof TypeError
      ? "belljar ui has stopped. Start it again, and use its new address."
      : error.message;
  tell(message);
}

/** Makes a change without moving `anchor` on the screen. */
function holding(anchor, change) {
  const top = anchor?.getBoundingClientRect().top;
  change();
  if (anchor?.isConnected) scrollBy(0, anchor.getBoundingClientRect().top - top);
}

function highlight() {
  for (const link of main.querySelectorAll("[data-event]")) {
    if (link.dataset.event === openEvent()) link.setAttribute("aria-current", "true");
    else link.removeAttribute("aria-current");
  }
}

function replaceMain(page) {
  const fresh = page.querySelector("main");
  for (const old of main.querySelectorAll("details[id]")) {
    page.getElementById(old.id)?.toggleAttribute("open", old.open);
  }
  const focused = main.contains(document.activeElement) && document.activeElement.id;
  const [top, left] = [scrollY, main.querySelector(".canvas")?.scrollLeft];
  main.replaceChildren(...fresh.childNodes);
  Object.assign(main.dataset, fresh.dataset);
  scrollTo(scrollX, top);
  main.querySelector(".canvas")?.scrollTo(left, 0);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  shown = withEvent(null);
  highlight();
}

/** Makes the page what the address says. */
async function follow(anchor) {
  const mine = ++step;
  const seq = openEvent();
  const isSamePage = shown === withEvent(null);
  const page = seq || !isSamePage ? await load(withEvent(seq)) : null;
  if (mine !== step) return;
  if (!isSamePage) replaceMain(page);
  holding(anchor ?? main.querySelector("[data-event][aria-current]"), () => {
    pane.replaceChildren(...(page?.querySelector("#pane").childNodes ?? []));
    pane.hidden = !seq;
  });
  pane.scrollTop = 0;
  highlight();
  anchor?.scrollIntoView({ block: "nearest" });
}

function go(url, anchor) {
  if (url !== location.href) history.pushState(null, "", url);
  return follow(anchor).catch(complain);
}

function closePane() {
  const opener = main.querySelector("[data-event][aria-current]");
  go(withEvent(null), opener);
  opener?.focus({ preventScroll: true });
}

document.addEventListener("click", (event) => {
  for (const menu of main.querySelectorAll(".menu[open]")) {
    if (!menu.firstElementChild.contains(event.target)) menu.open = false;
  }
  if (notice.contains(event.target)) notice.replaceChildren();
  const link = event.target.closest("a[data-event], a[data-in-place], a.close");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.matches(".close")) closePane();
  else if (link.dataset.event) go(withEvent(link.dataset.event), main.contains(link) ? link : null);
  else go(link.href);
});

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.matches("[data-action]")) return;
  event.preventDefault();
  const body = new URLSearchParams(new FormData(form, event.submitter));
  form.closest("details")?.querySelector("summary").focus();
  step++;
  try {
    const page = await load(form.action, { method: "POST", body });
    replaceMain(page);
    tell(page.querySelector("#notice p"));
  } catch (error) {
    complain(error);
  }
});

function move(by) {
  const rows = [...document.querySelectorAll(ROWS)].filter((row) => row.checkVisibility());
  const at = rows.indexOf(document.activeElement);
  const next = at < 0 ? rows.find((row) => row.getBoundingClientRect().top >= 0) : rows[at + by];
  next?.focus();
  if (!pane.hidden && next?.dataset.event) {
    history.replaceState(null, "", withEvent(next.dataset.event));
    follow(next).catch(complain);
  }
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Escape") {
    notice.replaceChildren();
    main.querySelector(".menu[open]")?.removeAttribute("open");
    if (!pane.hidden) closePane();
  }
  if (event.target.matches("input, select")) return;
  if (event.key === "/") document.querySelector("input[type=search]").focus();
  else if (event.key === "j") move(1);
  else if (event.key === "k") move(-1);
  else if (/^[1-6]$/.test(event.key)) document.querySelectorAll(".tabs a")[event.key - 1]?.click();
  else return;
  event.preventDefault();
});

/** Whether an update would take something out of the reader's hands. */
function isBusy() {
  const isEdited = (input) => input.value !== input.defaultValue;
  return (
    main.querySelector(":is(input, select):focus, .menu[open], .marking[open], :is(a, button):active") ||
    [...main.querySelectorAll("input")].some(isEdited) ||
    main.querySelector("option:checked:not([selected], :first-child)") ||
    !getSelection().isCollapsed
  );
}

async function poll() {
  const mine = step;
  try {
    const pulse = !document.hidden && (await load(main.dataset.watch)).body.textContent;
    if (pulse && pulse !== main.dataset.pulse && !isBusy()) {
      const page = await load(shown);
      if (mine === step && !isBusy()) replaceMain(page);
    }
  } catch (error) {
    complain(error);
    if (error instanceof TypeError) return;
  }
  setTimeout(poll, POLL_MS);
}

addEventListener("popstate", () => follow().catch(complain));
highlight();
if (main.dataset.watch) setTimeout(poll, POLL_MS);
