// An identity provider on loopback, told what to do by JSON-RPC on stdio.
import { createInterface } from "node:readline";

import { HttpServer, OAuth2Issuer, OAuth2Service } from "oauth2-mock-server";

let issuer, service, server;
let port = 0;

const methods = {
  // Gives its URL, which stays the same after `stop`.
  async start() {
    server = new HttpServer((request, response) => service.requestHandler(request, response.setHeader("connection", "close")));
    await server.start(port, "127.0.0.1");
    port = server.address().port;
    return (issuer.url = `http://127.0.0.1:${port}`);
  },
  stop: () => server.stop(),
  // Drops all its keys for one new one.
  async rotate({ alg = "RS256" }) {
    const next = new OAuth2Issuer();
    await next.keys.generate(alg);
    next.url = issuer?.url;
    [issuer, service] = [next, new OAuth2Service(next)];
  },
  // A claim that is null is left out.
  token: (claims) =>
    issuer.buildToken({
      scopesOrTransform(_, payload) {
        for (const [name, value] of Object.entries({ aud: "toolcrib", ...claims })) payload[name] = value ?? undefined;
      },
    }),
  tokens: ({ count }) => Promise.all(Array.from({ length: count }, (_, n) => methods.token({ sub: `user${n}` }))),
};

await methods.rotate({ alg: process.argv[2] });
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  console.log(JSON.stringify({ jsonrpc: "2.0", id, result: (await methods[method](params)) ?? null }));
}
process.exit();
