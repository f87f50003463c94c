// Signs in, and shows the view that the address names.
//
// A view has a `title`, a `node` and `show(signal, query)`, whose signal aborts when the address changes again.
import { activityView } from "./activity.js";
import { get, session, token } from "./api.js";
import { ApprovalsView } from "./approvals.js";
import { el, setChildren, skipUnchanged } from "./dom.js";
import { icon } from "./parts.js";
import { LatestSignal, poll } from "./poll.js";
import { sourcesView } from "./sources.js";
import { toolsView } from "./tools.js";

const $ = (selector) => document.querySelector(selector);

/** Is aborted when the person signs out, or in again, which stops every poll. */
let sessionController = new AbortController();
/** The `Shell`, while the person is signed in. */
let shell;

/** The navigation and the views. */
class Shell {
  #serverName;
  #visitSignal;
  /** Each view stays in the page, so that a form is as it was left after a visit to Approvals. */
  #views;
  /** Each view's link in the navigation, by the view's name. */
  #links = {};
  #currentView;
  /** Shows how many calls wait for approval. */
  #badge = el("span.badge");

  constructor(server, sessionSignal) {
    this.#serverName = server.name;
    this.#visitSignal = new LatestSignal(sessionSignal);
    const onApprovalCount = skipUnchanged((count) => this.#showApprovalCount(count));
    this.#views = {
      tools: toolsView(sessionSignal),
      sources: sourcesView(),
      approvals: new ApprovalsView(sessionSignal, onApprovalCount),
      activity: activityView(),
    };
    for (const [name, view] of Object.entries(this.#views)) {
      this.#links[name] = el("a", { href: `#/${name}` }, icon(name), view.title);
    }
    this.#links.approvals.append(this.#badge);

    setChildren($("nav"), Object.values(this.#links));
    setChildren($("#views"), Object.values(this.#views).map((view) => view.node));
    setChildren($("#server-name"), server.name);
    setChildren($("#server-version"), server.version);
  }

  /** Shows the view that the address names, or else the tools. */
  route() {
    const [, requestedName, query] = /^#\/(\w+)(?:\?(.*))?$/.exec(location.hash) ?? [];
    const previousView = this.#currentView;
    if (Object.hasOwn(this.#views, requestedName)) {
      this.#currentView = this.#views[requestedName];
      // The link leads back to where the person was in this view.
      this.#links[requestedName].href = location.hash;
    } else {
      this.#currentView = this.#views.tools;
    }

    for (const [name, view] of Object.entries(this.#views)) {
      const isCurrent = view === this.#currentView;
      view.node.hidden = !isCurrent;
      this.#links[name].ariaCurrent = isCurrent ? "page" : null;
    }
    this.#updateTitle();
    if (previousView && previousView !== this.#currentView) {
      scrollTo(0, 0);
      this.#currentView.node.querySelector("h1").focus({ preventScroll: true });
    }
    this.#currentView.show(this.#visitSignal.next(), new URLSearchParams(query));
  }

  focusSearch() {
    const { searchInput } = this.#views.tools;
    // On a narrow screen an open tool covers the list.
    if (!searchInput.checkVisibility()) {
      history.pushState(null, "", "#/tools");
      this.route();
    }
    searchInput.focus();
    searchInput.select();
  }

  #showApprovalCount(count) {
    setChildren(this.#badge, count > 0 && String(count));
    this.#updateTitle();
  }

  #updateTitle() {
    const count = this.#badge.textContent;
    const prefix = count ? `(${count}) ` : "";
    document.title = `${prefix}${this.#currentView.title} · ${this.#serverName}`;
  }
}

function openShell(server, sessionSignal) {
  const newShell = new Shell(server, sessionSignal);
  $("#sign-in").hidden = true;
  $("#console").hidden = false;
  newShell.route();
  shell = newShell;
}

function closeShell() {
  sessionController.abort();
  shell = undefined;
  setChildren($("#views"));
  $("#console").hidden = true;
  document.title = "toolcrib";
}

function signIn() {
  closeShell();
  setChildren($("#refusal"));
  sessionController = new AbortController();
  const { signal } = sessionController;
  poll({ signal, read: () => get("server"), onData: (server) => openShell(server, signal) });
}

function signOut(reason) {
  closeShell();
  token.clear();
  setChildren($("#refusal"), reason);
  $("#sign-in").hidden = false;
  $("#token").focus();
}

function addressHasToken() {
  return location.hash.startsWith("#token=");
}

/** Takes a token out of the address, where it could be read off the screen or copied with a link. */
function takeTokenFromAddress() {
  // A `+` is the token's own, not a space.
  const parameters = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B"));
  token.set(parameters.get("token"));
  history.replaceState(null, "", location.pathname + location.search);
}

function onSignInSubmit(event) {
  event.preventDefault();
  token.set($("#token").value.trim());
  $("#token").value = "";
  signIn();
}

function onHashChange() {
  if (addressHasToken()) {
    takeTokenFromAddress();
    signIn();
  } else if (shell) {
    shell.route();
  }
}

/** The key `/` goes to the search, unless the person is typing. */
function onKeyDown(event) {
  if (!shell || event.key !== "/" || event.ctrlKey || event.metaKey) return;
  if (event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  shell.focusSearch();
}

function start() {
  if (addressHasToken()) takeTokenFromAddress();
  // Without raw JSON, a person could approve another number than the one that is sent.
  if (!JSON.rawJSON) {
    const message = "This browser cannot keep large numbers exact, as it lacks JSON.rawJSON. Use a newer one.";
    setChildren(document.body, el("p.notice.bad", {}, message));
    return;
  }

  session.addEventListener("refused", () => signOut("The server does not take this token."));
  $("#sign-out").addEventListener("click", () => signOut());
  $("#sign-in form").addEventListener("submit", onSignInSubmit);
  addEventListener("hashchange", onHashChange);
  addEventListener("keydown", onKeyDown);
  if (token.get()) {
    signIn();
  } else {
    signOut();
  }
}

start();
