// The server draws the page. This fetches it again each second, and changes only what differs, so that the focus,
// the scrolling and whatever is open stay as they are.
"use strict";

const freeze = document.getElementById("freeze");
const notice = document.getElementById("status");
let frozen = false;

function setFrozen(on) {
  frozen = on;
  freeze.setAttribute("aria-pressed", on);
  notice.textContent = on ? "frozen" : "";
}

async function get(params) {
  const url = new URL(location.href);
  url.username = url.password = "";
  url.searchParams.delete("stacks");
  for (const name in params) url.searchParams.set(name, params[name]);
  const response = await fetch(url, { signal: AbortSignal.timeout(30000) });
  if (!response.ok) throw new Error(`status ${response.status}`);
  return response;
}

const isHolder = node => node.dataset?.holder !== undefined;

// patch makes old like fresh.
function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (old.nodeName === "PRE") return; // a stack that has been fetched
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  patchChildren(old, fresh);
}

// patchChildren pairs nodes by their ids, and the rest by their order. A holder that is being read outlasts its task.
function patchChildren(old, fresh) {
  const ids = new Set([...fresh.children].map(child => child.id));
  for (const child of [...old.children]) {
    if (!child.id || ids.has(child.id)) continue;
    if (isHolder(child) && (child.open || child.contains(document.activeElement))) child.className = "ended";
    else child.remove();
  }
  const hasEnded = node => isHolder(node) && !ids.has(node.id);
  let at = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    while (at && hasEnded(at)) at = at.nextSibling;
    const match = child.id ? document.getElementById(child.id) : !at?.id && at?.nodeName === child.nodeName && at;
    if (!match) {
      old.insertBefore(child, at);
      continue;
    }
    if (match.id) { // what stands before it is text, or has moved
      while (at && at !== match && !at.id) at = removeAndStep(at);
    }
    if (match === at) at = at.nextSibling;
    else old.insertBefore(match, at);
    patch(match, child);
  }
  while (at) at = hasEnded(at) ? at.nextSibling : removeAndStep(at);
}

function removeAndStep(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

const isSelecting = () => !getSelection().isCollapsed;
const isResting = () => frozen || document.hidden || isSelecting();

async function update() {
  if (!frozen && isSelecting()) notice.textContent = "frozen while text is selected";
  try {
    const html = isResting() ? "" : await (await get({})).text();
    if (html && !isResting()) {
      const fresh = new DOMParser().parseFromString(html, "text/html");
      patch(document.querySelector("main"), fresh.querySelector("main"));
      patch(document.getElementById("time"), fresh.getElementById("time"));
      notice.textContent = "";
    }
  } catch (error) {
    notice.textContent = `not updating: ${error.message}`;
  }
  setTimeout(update, 1000);
}

// Reading stacks stops the program for a moment, so it is done only when a reader opens a holder.
async function showStack(holder) {
  const pre = holder.querySelector("pre");
  pre.textContent = "Reading the stack…";
  try {
    const { pools } = await (await get({ format: "json", stacks: 1 })).json();
    const found = pools.flatMap(pool => pool.holders).find(h => h.id === holder.dataset.holder);
    pre.textContent = found ? found.stack ?? "It has just ended, or its stack is too deep to be found." : "It has ended.";
  } catch (error) {
    pre.textContent = `The stack could not be read: ${error.message}`;
  }
}

document.addEventListener("click", event => {
  const holder = event.target.closest("summary")?.parentNode;
  if (holder && isHolder(holder) && !holder.open) showStack(holder);
});
freeze.addEventListener("click", () => setFrozen(!frozen));
freeze.hidden = false;
setFrozen("stacks" in document.body.dataset);
setTimeout(update, 1000);
