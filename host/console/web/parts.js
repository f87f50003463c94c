// The small pieces that several views show.
import { el, svg } from "./dom.js";

const ICONS = {
  tools: "M12 3l7.8 4.5v9L12 21l-7.8-4.5v-9zM12 9a3 3 0 100 6 3 3 0 000-6z",
  sources: "M9 3v5M15 3v5M6 8h12v4a6 6 0 01-12 0zM12 18v3",
  approvals: "M12 3l7.5 3v5.5c0 4.5-3 8-7.5 9.5-4.5-1.5-7.5-5-7.5-9.5V6zM9 12l2.2 2.2L15 10",
  activity: "M3 12h4l3-8 4 16 3-8h4",
  search: "M11 4a7 7 0 100 14 7 7 0 000-14zM16 16l4.5 4.5",
  key: "M8 12a4 4 0 100 8 4 4 0 000-8zM11 13l9-9M17 7l3 3",
  back: "M14 6l-6 6 6 6",
};

export function icon(name) {
  const attributes = { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" };
  return svg("svg", attributes, svg("path", { d: ICONS[name] }));
}

/** A state in a word. `tone` is `good`, `warn`, `bad` or `plain`. */
export function pill(tone, text) {
  return el(`span.pill.${tone}`, {}, text);
}

/** What stands in the place of a list or a page that has nothing to show. */
export function emptyState(iconName, title, ...text) {
  return el("div.empty", {}, icon(iconName), el("h2", {}, title), el("p", {}, ...text));
}

export function pageHeading(title, subtitle, ...actions) {
  const titles = el("div", {}, el("h1", { tabindex: -1 }, title), el("p.muted", {}, subtitle));
  return el("header.heading", {}, titles, ...actions);
}

/** One entry of a `<dl>`. */
export function definition(term, value) {
  return el("div", {}, el("dt", {}, term), el("dd", {}, value));
}
