// The Sources view: where tools come from, and what each source may reach.
import { get } from "./api.js";
import { el, onChange, put } from "./dom.js";
import { plural } from "./format.js";
import { visible } from "./json.js";
import { empty, heading, icon, pill } from "./parts.js";
import { poll } from "./poll.js";

const KINDS = {
  provider: { title: "Plugins", ungranted: "Has only clocks, randomness and a log." },
  mcp: { title: "Upstream servers", ungranted: "Runs outside the sandbox." },
  local: { title: "Part of the server", ungranted: "Runs in toolcrib itself." },
};
const TONES = { ready: "good", loading: "warn", failed: "bad" };

function card({ name, kind, namespace, state, error, tools, grants }) {
  const granted = grants.map((grant) => el("li", {}, icon("key"), el("span", {}, visible(grant))));
  return el("article.card.source", { "aria-label": name },
    el("div.title", {}, el("h3", {}, visible(name)), pill(TONES[state] ?? "plain", state)),
    el("p.muted", {}, plural(tools, "tool"), namespace && [" in ", el("code", {}, visible(namespace))], state === "idle" && " · starts when needed"),
    error && el("p.notice.bad.prose", {}, error),
    el("div.reach", {}, granted.length ? el("ul", { "aria-label": "Grants" }, granted) : el("p.muted", {}, KINDS[kind].ungranted)));
}

export function sourcesView() {
  const body = el("div.stack");
  const draw = onChange(({ sources }) => {
    const groups = Object.entries(KINDS).map(([kind, { title }]) => {
      const cards = sources.filter((source) => source.kind === kind).map(card);
      return cards.length > 0 && el("section", {}, el("h2.group", {}, title), el("div.grid", {}, cards));
    });
    put(body, sources.length ? groups : empty("sources", "No sources", "Drop a plugin into the plugin folder, or list an MCP server in the config."));
  });
  return {
    title: "Sources",
    node: el("section.page", {}, heading("Sources", "Where the tools come from, and what each plugin is granted."), body),
    show: (signal) => poll({ signal, every: 2000, read: () => get("sources"), use: draw }),
  };
}
