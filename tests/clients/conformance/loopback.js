// For `node --import`: a server that names no host listens on 127.0.0.1, not on every interface.
import dns from "node:dns";
import net from "node:net";

const LOOPBACK = "127.0.0.1";
const { listen } = net.Server.prototype;

/** The arguments of `listen` with the host filled in, or nothing if they already say where to listen. */
function onLoopback(args) {
  const callbacks = args.filter((arg) => typeof arg === "function");
  const [first, ...rest] = args.filter((arg) => typeof arg !== "function");
  if (first !== null && typeof first === "object") {
    return "port" in first && !first.host ? [{ ...first, host: LOOPBACK }, ...callbacks] : undefined;
  }
  const isPath = typeof first === "string" && Number.isNaN(Number(first));
  const hasHost = typeof rest[0] === "string" && rest[0] !== "";
  if (isPath || hasHost) return undefined;
  const backlog = rest.find((arg) => typeof arg === "number");
  return [{ port: first ?? 0, host: LOOPBACK, backlog }, ...callbacks];
}

net.Server.prototype.listen = function (...args) {
  const confined = onLoopback(args);
  if (!confined) return listen.apply(this, args);
  // Naming a host defers the bind until after a lookup, but the suite reads `address()` as soon as `listen` returns.
  const { lookup } = dns;
  dns.lookup = (address, options, done) =>
    options?.all ? done(null, [{ address, family: 4 }]) : (done ?? options)(null, address, 4);
  try {
    return listen.apply(this, confined);
  } finally {
    dns.lookup = lookup;
  }
};
