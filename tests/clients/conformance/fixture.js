// The stdio server that stands behind toolcrib in the conformance suite's server mode.
// `legacy` speaks only 2025-11-25 and `modern` only 2026-07-28; both offer the same things.
import { legacy } from "./fixture/legacy.js";
import { modern } from "./fixture/modern.js";
import { serve } from "./fixture/rpc.js";

const revision = new Map(Object.entries({ legacy, modern })).get(process.argv[2]);
if (!revision) {
  console.error("usage: fixture.js legacy|modern");
  process.exit(2);
}
serve(revision());
