// The one way from the SDK to its host, which is toolcrib in a component and a fake under Node.

/**
 * Values are JSON text, and a failure is a `ToolError`, except that a file operation throws `{code}`, with WASI's code.
 *
 * @typedef {object} Host
 * @property {() => string} config
 * @property {(name: string) => string | undefined} env
 * @property {(level: "debug" | "info" | "warn" | "error", message: string) => void} log
 * @property {(stack: string) => string[]} authorLocations The author's own frames in a stack trace.
 * @property {(done: number, total?: number, message?: string) => void} report
 * @property {(text: string) => void} partial
 * @property {Storage} storage
 * @property {Tools} tools
 * @property {() => Mount[]} mounts
 * @property {(request: Request) => Reply | Promise<Reply>} send
 *
 * @typedef {object} Storage
 * @property {(key: string) => Uint8Array | null} get
 * @property {(key: string, value: Uint8Array) => void} set
 * @property {(key: string) => void} delete
 * @property {(key: string, expected: Uint8Array | null, value: Uint8Array) => boolean} swap
 * @property {(prefix: string, after: string | null) => string[]} keys
 *
 * @typedef {object} Tools
 * @property {(id: string, args: string) => Promise<string>} call
 * @property {(steps: string) => Promise<string>} chain
 * @property {(query: string, limit: number) => string} search
 * @property {(id: string) => string} describe
 * @property {() => string[]} namespaces
 *
 * @typedef {object} Mount A granted folder. Its functions take paths relative to it.
 * @property {string} path
 * @property {boolean} writable
 * @property {(path: string) => Uint8Array} read
 * @property {(path: string, bytes: Uint8Array) => void} write
 * @property {(path: string) => {name: string, isDirectory: boolean}[]} list
 * @property {(path: string) => void} makeDirectory
 * @property {(path: string) => void} remove
 *
 * @typedef {{method: string, url: URL, headers: [string, string][], body: Uint8Array}} Request
 * @typedef {{status: number, headers: [string, string][], body: Uint8Array}} Reply
 */

/** @type {Host | undefined} */
let connectedHost;

/** @param {Host} host */
export function connect(host) {
  connectedHost = host;
}

/** Whether the plugin has finished loading. A component loads when it is built, where there is no host. */
export const isConnected = () => connectedHost !== undefined;

export function host() {
  if (connectedHost) return connectedHost;
  throw new Error(
    "there is no host yet: move this from the top level into a tool or, in a test, make a TestHost first",
  );
}
