// From a stack trace in the bundle to the author's own files and lines.

/**
 * Each stretch of the bundle, in order: the line and column at which it starts, and its `file:line` if it is the
 * author's. The entries are arrays because the table is embedded in every component as JSON.
 * @typedef {[line: number, column: number, location?: string][]} LocationTable
 */

const BUNDLE_FRAME = /componentize-qjs:user\.js:(\d+):(\d+)/g;

/** @param {LocationTable} table */
function locationAt(table, line, column) {
  const stretch = table.findLast(([startLine, startColumn]) => {
    return startLine < line || (startLine === line && startColumn <= column);
  });
  if (!stretch) return undefined;
  const [, , location] = stretch;
  return location;
}

/**
 * Gives each `file:line` of the author's that is in `stack` once, the innermost first.
 * @param {LocationTable} table
 */
export function findAuthorLocations(stack, table) {
  const locations = new Set();
  for (const [, line, column] of stack.matchAll(BUNDLE_FRAME)) {
    const location = locationAt(table, Number(line), Number(column));
    if (location !== undefined) locations.add(location);
  }
  return [...locations];
}
