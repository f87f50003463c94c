// The Tools view: a search of the catalogue, beside the tool that is open.
import { get } from "./api.js";
import { el, onChange, put } from "./dom.js";
import { plural } from "./format.js";
import { visible } from "./json.js";
import { empty, icon } from "./parts.js";
import { latest, poll } from "./poll.js";
import { toolPage } from "./tool.js";

const TYPING_MS = 120;

const address = (id) => `#/tools?${new URLSearchParams({ id })}`;

function row({ id, shortDescription }) {
  const split = id.indexOf(":") + 1;
  const name = el("span.name", {}, el("span.muted", {}, visible(id.slice(0, split))), visible(id.slice(split)));
  return el("li", {}, el("a", { href: address(id) }, name, el("span.about", {}, shortDescription)));
}

export function toolsView(signedIn) {
  const search = el("input", { type: "search", placeholder: "Search tools", "aria-label": "Search tools", "aria-keyshortcuts": "/", spellcheck: "false" });
  const total = el("span.muted", { role: "status" });
  const list = el("ul", { "aria-label": "Tools" });
  const after = el("div.after");
  const detail = el("div.detail");
  const back = el("a.back", { href: "#/tools" }, icon("back"), "All tools");
  const finder = el("div.finder", { onkeydown: step },
    el("header", {}, el("h1", { tabindex: -1 }, "Tools"), total),
    el("form.search", { role: "search", onsubmit: openFirst }, icon("search"), search, el("kbd", { "aria-hidden": "true" }, "/")),
    el("div.found", {}, list, after));
  const node = el("section.tools", {}, finder, el("div.opened", {}, back, detail));

  const nextSearch = latest(signedIn);
  const nextTool = latest(signedIn);
  const links = () => [...list.querySelectorAll("a")];
  let openId, typing, shownQuery;

  function mark() {
    for (const link of links()) link.ariaCurrent = openId && link.getAttribute("href") === address(openId) ? "true" : null;
  }

  const draw = onChange(({ query, tools, nextCursor }) => {
    put(list, tools.map(row));
    put(total, nextCursor ? `${tools.length}+ tools` : plural(tools.length, "tool"));
    if (tools.length) put(after, nextCursor && el("button", { type: "button", onclick: () => more(query, tools, nextCursor) }, "Show more"));
    else if (query) put(after, empty("search", "No tool matches", "Try other words for what the tool should do."));
    else put(after, empty("tools", "No tools yet", "Add a plugin or an MCP server, and its tools appear here."));
    mark();
  });

  function find(then) {
    clearTimeout(typing);
    const query = search.value.trim();
    poll({
      signal: nextSearch(),
      read: () => get("tools", { query }),
      use(page) {
        shownQuery = query;
        draw({ query, ...page });
        then?.();
      },
    });
  }

  async function more(query, before, cursor) {
    if (query !== search.value.trim()) return;
    const signal = nextSearch();
    const page = await get("tools", { query, cursor }).catch(() => undefined);
    if (signal.aborted) return;
    // A cursor is refused once the catalogue has changed, and then the list has to start over.
    if (!page) return find();
    draw({ query, ...page, tools: [...before, ...page.tools] });
    links()[before.length]?.focus();
  }

  /** Acts on the list for what has been typed, which a quick typist is ahead of. */
  function whenFound(act) {
    if (shownQuery !== search.value.trim()) return find(act);
    act();
  }

  function openFirst(event) {
    event.preventDefault();
    whenFound(() => links()[0]?.click());
  }

  function step(event) {
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!by) return;
    event.preventDefault();
    whenFound(() => {
      const stops = [search, ...links()];
      stops[stops.indexOf(document.activeElement) + by]?.focus();
    });
  }

  function open(id) {
    openId = id;
    node.classList.toggle("open", Boolean(id));
    mark();
    const signal = nextTool();
    if (!id) return put(detail, empty("tools", "Choose a tool", "See what it takes, and run it. Press ", el("kbd", {}, "/"), " to search from anywhere."));
    put(detail, el("p.muted.loading", {}, "Loading…"));
    // Asking again does not mend a wrong ID, as it may a server that is down.
    const refused = (error) => (error.status < 500 ? { error } : Promise.reject(error));
    const asker = document.activeElement;
    poll({
      signal,
      read: () => get("tool", { id }).catch(refused),
      use(answer) {
        if (answer.error) openId = undefined;
        put(detail, answer.error ? empty("search", "This tool cannot be shown", answer.error.message) : toolPage(id, answer));
        if ([asker, document.body].includes(document.activeElement)) detail.querySelector("h2").focus();
      },
    });
  }

  search.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(find, TYPING_MS);
  });
  // The open tool's link changes no address, so nothing else would answer it.
  list.addEventListener("click", (event) => event.target.closest("[aria-current]") && detail.querySelector("h2")?.focus());

  return {
    title: "Tools",
    node,
    search,
    show(_, query) {
      // The catalogue may have changed meanwhile. Opening a tool from the list leaves the list as it is.
      if (!finder.contains(document.activeElement) || document.activeElement.matches("h1")) find();
      if (query.get("id") !== openId) open(query.get("id"));
    },
  };
}
