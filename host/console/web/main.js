// Signs in, and shows the view that the address names.
import { activityView } from "./activity.js";
import { get, session, token } from "./api.js";
import { approvalsView } from "./approvals.js";
import { el, onChange, put } from "./dom.js";
import { icon } from "./parts.js";
import { latest, poll } from "./poll.js";
import { sourcesView } from "./sources.js";
import { toolsView } from "./tools.js";

const $ = (selector) => document.querySelector(selector);

let signedIn = new AbortController();
/** The console, while it is open. */
let shell;

function openShell(server, signal) {
  const badge = el("span.badge");
  const nextVisit = latest(signal);
  let current;
  const retitle = () => (document.title = `${badge.textContent && `(${badge.textContent}) `}${current.title} · ${server.name}`);
  const onCount = onChange((waiting) => {
    put(badge, waiting > 0 && String(waiting));
    retitle();
  });

  // Each view stays in the page, so that a form is as it was left after a visit to Approvals.
  const views = { tools: toolsView(signal), sources: sourcesView(), approvals: approvalsView(signal, onCount), activity: activityView() };
  for (const [name, view] of Object.entries(views)) {
    view.link = el("a", { href: `#/${name}` }, icon(name), view.title, name === "approvals" && badge);
  }
  put($("nav"), Object.values(views).map((view) => view.link));
  put($("#views"), Object.values(views).map((view) => view.node));
  put($("#server-name"), server.name);
  put($("#server-version"), server.version);

  function route() {
    const [, name, query] = /^#\/(\w+)(?:\?(.*))?$/.exec(location.hash) ?? [];
    const before = current;
    current = Object.hasOwn(views, name) ? views[name] : views.tools;
    if (current === views[name]) current.link.href = location.hash;
    for (const view of Object.values(views)) {
      view.node.hidden = view !== current;
      view.link.ariaCurrent = view === current ? "page" : null;
    }
    retitle();
    if (before && before !== current) {
      scrollTo(0, 0);
      current.node.querySelector("h1").focus({ preventScroll: true });
    }
    current.show(nextVisit(), new URLSearchParams(query));
  }

  function search() {
    // On a narrow screen an open tool covers the list.
    if (!views.tools.search.checkVisibility()) {
      history.pushState(null, "", "#/tools");
      route();
    }
    views.tools.search.focus();
    views.tools.search.select();
  }

  $("#sign-in").hidden = true;
  $("#console").hidden = false;
  route();
  return { route, search };
}

function closeShell() {
  signedIn.abort();
  shell = undefined;
  put($("#views"));
  $("#console").hidden = true;
  document.title = "toolcrib";
}

function signIn() {
  closeShell();
  put($("#refusal"));
  signedIn = new AbortController();
  const { signal } = signedIn;
  poll({ signal, read: () => get("server"), use: (server) => (shell = openShell(server, signal)) });
}

function signOut(reason) {
  closeShell();
  token.clear();
  put($("#refusal"), reason);
  $("#sign-in").hidden = false;
  $("#token").focus();
}

/** Takes a token out of the address, where it could be read off the screen or copied with a link. */
function takeToken() {
  if (!location.hash.startsWith("#token=")) return false;
  // A `+` is the token's own, not a space.
  token.set(new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token"));
  history.replaceState(null, "", location.pathname + location.search);
  return true;
}

function start() {
  session.addEventListener("refused", () => signOut("The server does not take this token."));
  $("#sign-out").addEventListener("click", () => signOut());
  $("#sign-in form").addEventListener("submit", (event) => {
    event.preventDefault();
    token.set($("#token").value.trim());
    $("#token").value = "";
    signIn();
  });
  addEventListener("hashchange", () => (takeToken() ? signIn() : shell?.route()));
  addEventListener("keydown", (event) => {
    if (!shell || event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input, textarea, select")) return;
    event.preventDefault();
    shell.search();
  });
  if (token.get()) signIn();
  else signOut();
}

takeToken();
// Without raw JSON, a person could approve another number than the one that is sent.
if (JSON.rawJSON) start();
else put(document.body, el("p.notice.bad", {}, "This browser cannot keep large numbers exact, as it lacks JSON.rawJSON. Use a newer one."));
