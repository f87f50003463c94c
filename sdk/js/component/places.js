// From a stack trace in the bundle to the author's own files and lines.

/**
 * Each stretch of the bundle, in order: the line and column at which it starts, and its `file:line` if it is the author's.
 * @typedef {[line: number, column: number, place?: string][]} PlaceTable
 */

const FRAME = /componentize-qjs:user\.js:(\d+):(\d+)/g;

/** @param {PlaceTable} table */
export function placesIn(stack, table) {
  const places = Array.from(stack.matchAll(FRAME), ([, line, column]) => {
    return table.findLast(([from, start]) => from < +line || (from === +line && start <= +column))?.[2];
  });
  return [...new Set(places)].filter((place) => place !== undefined);
}
