// The Sources view: where tools come from, and what each source may reach.
import { get } from "./api.js";
import { el, setChildren, skipUnchanged } from "./dom.js";
import { pluralize } from "./format.js";
import { escapeInvisible } from "./json.js";
import { emptyState, icon, pageHeading, pill } from "./parts.js";
import { poll } from "./poll.js";

const POLL_INTERVAL_MS = 2000;
const KINDS = {
  provider: { title: "Plugins", noGrantsText: "Has only clocks, randomness and a log." },
  mcp: { title: "Upstream servers", noGrantsText: "Runs outside toolcrib's sandboxes." },
  local: { title: "Part of the server", noGrantsText: "Runs in toolcrib itself." },
};
const TONES_BY_STATE = { ready: "good", loading: "warn", failed: "bad" };

const NO_GRANTS_TEXTS_BY_SANDBOX = {
  confined: "Has only its own program and a private home.",
  guarded: "Has your files and network, but not toolcrib's own files.",
  off: "Has all that you have, toolcrib's config and secrets too.",
};

function grantList(grants, kind, sandbox) {
  if (grants.length === 0) return el("p.muted", {}, NO_GRANTS_TEXTS_BY_SANDBOX[sandbox] ?? KINDS[kind].noGrantsText);
  const items = grants.map((grant) => el("li", {}, icon("key"), el("span", {}, escapeInvisible(grant))));
  return el("ul", { "aria-label": "Grants" }, items);
}

function sourceCard({ name, kind, namespace, state, error, tools, grants, sandbox }) {
  return el("article.card.source", { "aria-label": name },
    el("div.title", {}, el("h3", {}, escapeInvisible(name)), pill(TONES_BY_STATE[state] ?? "plain", state)),
    el("p.muted", {},
      pluralize(tools, "tool"),
      namespace && [" in ", el("code", {}, escapeInvisible(namespace))],
      sandbox && ` · ${sandbox === "off" ? "no sandbox" : sandbox}`,
      state === "idle" && " · starts when needed"),
    error && el("p.notice.bad.prose", {}, error),
    el("div.reach", {}, grantList(grants, kind, sandbox)));
}

/** A section for each kind of source that there is. */
function sourceSections(sources) {
  if (sources.length === 0) {
    const advice = "Drop a plugin into the plugin folder, or list an MCP server in the config.";
    return [emptyState("sources", "No sources", advice)];
  }
  const sections = [];
  for (const [kind, { title }] of Object.entries(KINDS)) {
    const cards = sources.filter((source) => source.kind === kind).map(sourceCard);
    if (cards.length > 0) sections.push(el("section", {}, el("h2.group", {}, title), el("div.grid", {}, cards)));
  }
  return sections;
}

export function sourcesView() {
  const heading = pageHeading("Sources", "Where the tools come from, and what each plugin is granted.");
  const body = el("div.stack");
  const draw = skipUnchanged(({ sources }) => setChildren(body, sourceSections(sources)));
  return {
    title: "Sources",
    node: el("section.page", {}, heading, body),
    show(signal) {
      poll({ signal, intervalMs: POLL_INTERVAL_MS, read: () => get("sources"), onData: draw });
    },
  };
}
