// The Tools view: a search of the catalogue, beside the tool that is open.
import { get } from "./api.js";
import { el, setChildren, skipUnchanged } from "./dom.js";
import { pluralize } from "./format.js";
import { escapeInvisible } from "./json.js";
import { emptyState, icon } from "./parts.js";
import { LatestSignal, poll } from "./poll.js";
import { toolPage } from "./tool.js";

/** How long typing has to pause before a search is sent. */
const DEBOUNCE_MS = 120;
const FIRST_SERVER_ERROR_STATUS = 500;
const STEPS_BY_KEY = { ArrowDown: 1, ArrowUp: -1 };

function toolAddress(id) {
  return `#/tools?${new URLSearchParams({ id })}`;
}

function toolRow({ id, shortDescription }) {
  const nameStart = id.indexOf(":") + 1;
  const namespace = el("span.muted", {}, escapeInvisible(id.slice(0, nameStart)));
  const name = el("span.name", {}, namespace, escapeInvisible(id.slice(nameStart)));
  return el("li", {}, el("a", { href: toolAddress(id) }, name, el("span.about", {}, shortDescription)));
}

/** The search box, and the list of the tools that it finds. */
class ToolFinder {
  node;
  list = el("ul", { "aria-label": "Tools" });
  input = el("input", {
    type: "search",
    placeholder: "Search tools",
    "aria-label": "Search tools",
    "aria-keyshortcuts": "/",
    spellcheck: "false",
  });

  #searchSignal;
  #getOpenToolId;
  #debounceTimer;
  /** The query whose results are in the list. */
  #shownQuery;
  #total = el("span.muted", { role: "status" });
  #footer = el("div.after");
  #drawIfChanged = skipUnchanged((results) => this.#draw(results));

  constructor(sessionSignal, getOpenToolId) {
    this.#searchSignal = new LatestSignal(sessionSignal);
    this.#getOpenToolId = getOpenToolId;
    const searchForm = el("form.search", { role: "search", onsubmit: (event) => this.#openFirstTool(event) },
      icon("search"),
      this.input,
      el("kbd", { "aria-hidden": "true" }, "/"));
    this.node = el("div.finder", { onkeydown: (event) => this.#moveFocus(event) },
      el("header", {}, el("h1", { tabindex: -1 }, "Tools"), this.#total),
      searchForm,
      el("div.found", {}, this.list, this.#footer));
    this.input.addEventListener("input", () => {
      clearTimeout(this.#debounceTimer);
      this.#debounceTimer = setTimeout(() => this.search(), DEBOUNCE_MS);
    });
  }

  /** Searches for what has been typed, and calls `onShown`, if there is one, once the results are in the list. */
  search(onShown) {
    clearTimeout(this.#debounceTimer);
    const query = this.#typedQuery();
    poll({
      signal: this.#searchSignal.next(),
      read: () => get("tools", { query }),
      onData: (page) => {
        this.#shownQuery = query;
        this.#drawIfChanged({ query, ...page });
        if (onShown) onShown();
      },
    });
  }

  markOpenTool() {
    const openId = this.#getOpenToolId();
    for (const link of this.#links()) {
      const isOpen = openId && link.getAttribute("href") === toolAddress(openId);
      link.ariaCurrent = isOpen ? "true" : null;
    }
  }

  #typedQuery() {
    return this.input.value.trim();
  }

  #links() {
    return [...this.list.querySelectorAll("a")];
  }

  #draw(results) {
    const { tools, nextCursor } = results;
    setChildren(this.list, tools.map(toolRow));
    setChildren(this.#total, nextCursor ? `${tools.length}+ tools` : pluralize(tools.length, "tool"));
    setChildren(this.#footer, this.#footerContent(results));
    this.markOpenTool();
  }

  #footerContent(results) {
    if (results.tools.length === 0) {
      if (results.query) return emptyState("search", "No tool matches", "Try other words for what the tool should do.");
      return emptyState("tools", "No tools yet", "Add a plugin or an MCP server, and its tools appear here.");
    }
    if (!results.nextCursor) return undefined;
    return el("button", { type: "button", onclick: () => this.#loadMore(results) }, "Show more");
  }

  async #loadMore({ query, tools: shownTools, nextCursor }) {
    if (query !== this.#typedQuery()) return;
    const signal = this.#searchSignal.next();
    const page = await get("tools", { query, cursor: nextCursor }).catch(() => undefined);
    if (signal.aborted) return;
    if (!page) {
      // A cursor is refused once the catalogue has changed, and then the list has to start over.
      this.search();
      return;
    }
    this.#drawIfChanged({ query, ...page, tools: [...shownTools, ...page.tools] });
    const firstNewLink = this.#links()[shownTools.length];
    firstNewLink?.focus();
  }

  /** Calls `action` once the list is that for what has been typed, which a quick typist is ahead of. */
  #whenListIsCurrent(action) {
    if (this.#shownQuery === this.#typedQuery()) {
      action();
    } else {
      this.search(action);
    }
  }

  #openFirstTool(event) {
    event.preventDefault();
    this.#whenListIsCurrent(() => this.#links()[0]?.click());
  }

  #moveFocus(event) {
    const step = STEPS_BY_KEY[event.key];
    if (!step) return;
    event.preventDefault();
    this.#whenListIsCurrent(() => {
      const focusable = [this.input, ...this.#links()];
      const target = focusable[focusable.indexOf(document.activeElement) + step];
      target?.focus();
    });
  }
}

/** Gives the tool's description, or `{error}` if the server refuses the ID. */
async function readTool(id) {
  try {
    return await get("tool", { id });
  } catch (error) {
    // Asking again does not mend a wrong ID, as it may a server that is down.
    if (error.status < FIRST_SERVER_ERROR_STATUS) return { error };
    throw error;
  }
}

/** The pane that shows the open tool. */
class ToolPane {
  node = el("div.detail");
  /** The open tool's ID, or `null` for none. It is `undefined` when the pane has to be filled on the next visit. */
  toolId;

  #loadSignal;

  constructor(sessionSignal) {
    this.#loadSignal = new LatestSignal(sessionSignal);
  }

  open(id) {
    this.toolId = id;
    const signal = this.#loadSignal.next();
    if (!id) {
      const advice = ["See what it takes, and run it. Press ", el("kbd", {}, "/"), " to search from anywhere."];
      setChildren(this.node, emptyState("tools", "Choose a tool", ...advice));
      return;
    }
    setChildren(this.node, el("p.muted.loading", {}, "Loading…"));
    const focusedAtStart = document.activeElement;
    poll({ signal, read: () => readTool(id), onData: (answer) => this.#draw(id, answer, focusedAtStart) });
  }

  focusTitle() {
    this.node.querySelector("h2")?.focus();
  }

  #draw(id, answer, focusedAtStart) {
    if (answer.error) {
      this.toolId = undefined;
      setChildren(this.node, emptyState("search", "This tool cannot be shown", answer.error.message));
    } else {
      setChildren(this.node, toolPage(id, answer));
    }
    const hasPersonMovedOn = document.activeElement !== focusedAtStart && document.activeElement !== document.body;
    if (!hasPersonMovedOn) this.focusTitle();
  }
}

export function toolsView(sessionSignal) {
  const pane = new ToolPane(sessionSignal);
  const finder = new ToolFinder(sessionSignal, () => pane.toolId);
  const backLink = el("a.back", { href: "#/tools" }, icon("back"), "All tools");
  const node = el("section.tools", {}, finder.node, el("div.opened", {}, backLink, pane.node));

  // The open tool's link changes no address, so nothing else would answer it.
  finder.list.addEventListener("click", (event) => {
    if (event.target.closest("[aria-current]")) pane.focusTitle();
  });

  return {
    title: "Tools",
    node,
    searchInput: finder.input,
    show(_, query) {
      // The catalogue may have changed meanwhile. Opening a tool from the list leaves the list as it is.
      const isUsingList = finder.node.contains(document.activeElement) && !document.activeElement.matches("h1");
      if (!isUsingList) finder.search();

      const id = query.get("id");
      if (id === pane.toolId) return;
      node.classList.toggle("open", Boolean(id));
      pane.open(id);
      finder.markOpenTool();
    },
  };
}
