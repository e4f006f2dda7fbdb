// The frame around the pages, and which of them is shown.

import { finishSigningOut, get, hasSession, isOfSession, repeat, signOut } from "./api.js";
import { badge, button, el, empty, fill, spoken, telling, toast, when, ZONE } from "./dom.js";
import { Feed } from "./feed.js";
import { expectButtons } from "./press.js";
import { signInView } from "./sign-in.js";

const PAGES = [
  { name: "cards", title: "Cards", script: "./cards/queue.js" },
  { name: "audit", title: "Audit", script: "./pages/audit.js" },
  { name: "controls", title: "Controls", script: "./pages/controls.js" },
  { name: "rules", title: "Rules", script: "./pages/rules.js" },
  { name: "activity", title: "Activity", script: "./pages/activity.js" },
];
const app = document.getElementById("app");
const linkCode = () => new URLSearchParams(location.hash.slice(1)).get("token");
let visit = new AbortController();

async function start(notice) {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const code = linkCode();
  document.title = "nodgate";
  if (code) history.replaceState(null, "", location.pathname);
  if (code || !hasSession()) return showSignIn(code, notice);
  try {
    const session = await get("session");
    if (!signal.aborted) showFrame(session, signal);
  } catch (error) {
    if (signal.aborted) return;
    const waiting = el("main", {}, empty(error.message, "Trying again."), el("div.pager", {}, button("Sign out", signOut)));
    if (app.textContent !== waiting.textContent) fill(app, waiting);
    setTimeout(() => signal.aborted || start(), 2000);
  }
}

function showSignIn(code, notice) {
  fill(app, signInView(code, notice, () => start()));
  app.querySelector("input, button").focus();
}

function showFrame(session, signal) {
  const pages = [...PAGES, ...session.pages];
  const feed = new Feed();
  const [count, alerts, main] = [el("span.count"), el("div.alerts", { role: "status" }), el("main")];
  const links = pages.map((page) => el("a", { href: `#${page.name}` }, page.title, page === pages[0] && count));
  fill(app, el("header.top", {},
    el("span.brand", {}, el("img", { src: "icon.svg", alt: "" }), el("span", {}, "nodgate")),
    el("nav", { "aria-label": "Pages" }, links), alerts, account(session)), main, foot(session), banner(feed, signal));
  // Now, so that every page opens while the service is away. A browser does not fetch again a script that has failed.
  const scripts = new Map(pages.map((page) => [page, import(page.script).catch(() => ({ mount: mountUnread }))]));
  feed.addEventListener("change", () => showStatus(feed, count, alerts));
  repeat(() => feed.refresh(), 1000, signal);

  let stay = new AbortController();
  async function route() {
    stay.abort();
    toast("");
    const leaving = AbortSignal.any([signal, (stay = new AbortController()).signal]);
    const [name, query] = location.hash.slice(1).split("?");
    const page = pages.find((each) => each.name === name) ?? pages[0];
    links.forEach((link, place) => link.setAttribute("aria-current", pages[place] === page && "page"));
    const { mount } = await scripts.get(page);
    if (leaving.aborted) return;
    const root = el(`div.page.${page.name}`, {}, el("h1.unseen", {}, page.title));
    expectButtons();
    fill(main, root);
    scrollTo(0, 0);
    await mount(root, { mayAct: session.may_act, session, feed, signal: leaving, query: new URLSearchParams(query) });
  }
  addEventListener("hashchange", telling(route), { signal });
  telling(route)();
}

function mountUnread(root) {
  root.append(empty("This page could not be loaded", button("Try again", () => location.reload())));
}

function account({ actor }) {
  return el("div.account", {}, el("bdi", { title: actor.id }, actor.name), button("Sign out", signOut, ".quiet"));
}

function foot({ actor, may_act }) {
  return el("footer", {}, "Signed in as ", el("bdi", {}, actor.name), !may_act && ", who can only read",
    `. Times are in ${ZONE}.`);
}

// At the foot of the window, where it moves no button as it comes and goes.
function banner(feed, signal) {
  const [troubles, warning] = [el("div.troubles"), el("div.warning")];
  let said;
  feed.addEventListener("change", () => {
    const age = feed.readAt ? `Cards and switches are as of ${when(feed.readAt)}.` : "Cards and switches are unknown.";
    const texts = feed.problem ? [`${feed.problem} ${age}`] : feed.troubles;
    app.classList.toggle("is-offline", Boolean(feed.problem));
    if (said === (said = texts.join())) return;
    fill(troubles, texts.map((text) => el("p", {}, text, feed.problem && button("Try again", () => feed.refresh()))));
  });
  const dismiss = button("Dismiss", () => fill(warning));
  addEventListener("warning", ({ detail }) => fill(warning, el("p", {}, detail), dismiss), { signal });
  return el("aside.banner", { "aria-live": "assertive" }, troubles, warning);
}

function showStatus(feed, count, alerts) {
  document.title = feed.count ? `(${feed.count}) nodgate` : "nodgate";
  fill(count, feed.count ? feed.count.toLocaleString() : "");
  const labels = [...feed.switches.map(spoken), ...(feed.problem ? ["offline"] : [])];
  // A screen reader speaks each change, so leave what is the same.
  if (alerts.textContent !== labels.join("")) fill(alerts, labels.map((label) => badge("stopped", label)));
  alerts.title = feed.problem ?? "";
}

// Pages keep the reader's place themselves, since theirs is drawn after the browser would look for it.
history.scrollRestoration = "manual";
addEventListener("refusedpress", (event) => toast(event.detail));
addEventListener("signedout", (event) => start(event.detail));
addEventListener("hashchange", () => linkCode() && start());
// Another tab has signed in or out.
addEventListener("storage", (event) => isOfSession(event) && start());
addEventListener("signingout", ({ detail }) => app.querySelector(".sign-in .message")?.replaceChildren(detail));
start();
finishSigningOut();
