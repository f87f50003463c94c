// Loaded into every Node program in a confined server. It has `fetch` use toolcrib's proxy, which only some versions of
// Node can be told to do. Nothing else is loaded until the first `fetch`.
"use strict";

const DISPATCHER = Symbol.for("undici.globalDispatcher.1");
const builtInFetch = globalThis.fetch;
let isSetUp = false;

/** Opens a connection for `fetch`, as a tunnel through the proxy. */
function connect({ protocol, hostname, port, servername }, callback) {
  const isTls = protocol === "https:";
  const name = hostname.replace(/^\[|\]$/g, "");
  const target = `${name.includes(":") ? `[${name}]` : name}:${port || (isTls ? 443 : 80)}`;
  const proxy = new URL(process.env.TOOLCRIB_PROXY);
  const headers = { host: target, "toolcrib-scheme": isTls ? "https" : "http" };
  const options = { host: proxy.hostname, port: proxy.port, method: "CONNECT", path: target, headers, agent: false };

  const request = require("node:http").request(options);
  request.once("error", callback);
  request.once("connect", (response, socket) => {
    if (response.statusCode !== 200) {
      socket.destroy();
      callback(new Error(`toolcrib's proxy answered ${response.statusCode} ${response.statusMessage} for ${target}`));
    } else if (isTls) {
      startTls(socket, name, servername, callback);
    } else {
      callback(null, socket);
    }
  });
  request.end();
}

function startTls(socket, host, servername, callback) {
  const isAddress = require("node:net").isIP(host) !== 0;
  const secure = require("node:tls").connect({ socket, host, servername: servername || (isAddress ? undefined : host) });
  secure.once("error", callback);
  secure.once("secureConnect", () => callback(null, secure.off("error", callback)));
}

/** Replaces Node's default dispatcher. One that Node or the program has set up for a proxy is left alone. */
function setUp() {
  isSetUp = true;
  // Node makes its default dispatcher when one of the classes of `fetch` is first used.
  new Headers();
  const Agent = globalThis[DISPATCHER]?.constructor;
  if (Agent?.name === "Agent") globalThis[DISPATCHER] = new Agent({ connect });
}

if (builtInFetch && process.env.TOOLCRIB_PROXY) {
  globalThis.fetch = function fetch(...args) {
    if (!isSetUp) setUp();
    return builtInFetch(...args);
  };
}
