// Drives the web console in Chromium, as a person would.
//
//     node console.js URL_WITH_TOKEN [FOLDER_FOR_SCREENSHOTS]
//
// Beside the built-ins, the server must have a plugin `notes` that is granted /notes, and an upstream `odd` that requires
// confirmation. Its tool `<b>bold` has IMAGE in its description, and returns its arguments, `text` and `n`.
import assert from "node:assert/strict";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { chromium } from "playwright-core";

const IMAGE = "<img src=x onerror=alert(1)>";
const ODD = "odd:<b>bold";
const BIG = "20000000000000000001";
const PATIENCE_MS = 60_000;

const [link, folder] = process.argv.slice(2);
const [address, fragment] = link.split("#");
const token = decodeURIComponent(fragment.slice("token=".length));

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM || "/usr/bin/chromium" });
const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, colorScheme: "light" });
page.setDefaultTimeout(PATIENCE_MS);
const { keyboard } = page;

const faults = [];
page.on("pageerror", (error) => faults.push(`error: ${error.stack}`));
page.on("dialog", (dialog) => {
  faults.push(`dialog: ${dialog.message()}`);
  return dialog.dismiss();
});
page.on("request", (request) => request.url().startsWith(address) || faults.push(`request: ${request.url()}`));
page.on("response", (response) => response.status() !== 404 || faults.push(`missing: ${response.url()}`));
await page.exposeFunction("violated", (what) => faults.push(`CSP: ${what}`));
await page.addInitScript(() => addEventListener("securitypolicyviolation", (event) => window.violated(`${event.violatedDirective} ${event.blockedURI}`)));

const button = (name, within = page) => within.getByRole("button", { name, exact: true });
const box = (name) => page.getByRole("textbox", { name, exact: true });
const title = (name) => page.getByRole("heading", { name, exact: true });
const tab = (name) => page.getByRole("navigation").getByRole("link", { name });
const sees = (within, text) => within.getByText(text).filter({ visible: true }).first().waitFor();
const focused = (locator) => locator.and(page.locator(":focus")).waitFor();
const result = page.getByRole("region", { name: "Result" });
const approval = (text) => page.getByRole("article", { name: `Call to ${ODD}` }).filter({ hasText: text });

async function visit(name) {
  await tab(name).click();
  await tab(name).and(page.locator("[aria-current]")).waitFor();
}

async function tabTo(locator) {
  await locator.waitFor();
  for (let presses = 0; presses < 30; presses++) {
    if (await locator.evaluate((node) => node === document.activeElement)) return;
    await keyboard.press("Tab");
  }
  assert.fail(`Tab does not reach ${locator}`);
}

/** A request from someone else than the person at the page. */
async function post(path, body) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const response = await fetch(`${address}/api/${path}`, { method: "POST", headers, body: JSON.stringify(body) });
  assert.equal(response.status, 200);
  return response.json();
}

async function holdBack(text) {
  const { error } = await post("call", { tool_id: ODD, args: { text, n: 1 } });
  assert.equal(error.code, "confirmation_required");
  return error.details.approval_id;
}

/** Checks what must hold of every view, in both schemes and on a phone. */
async function inspect(name) {
  assert.equal(await page.locator("#views :is(b, img, script)").count(), 0, `${name} has an injected element`);
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme });
    await page.waitForFunction((sign) => {
      const { backgroundColor, color } = getComputedStyle(document.body);
      const [paper, ink] = [backgroundColor, color].map((rgb) => Number(rgb.match(/\d+/g)[1]));
      return sign * (paper - ink) > 150;
    }, colorScheme === "dark" ? -1 : 1);
    if (folder) await page.screenshot({ path: join(folder, `${name}-${colorScheme}.png`) });
  }
  await page.setViewportSize({ width: 360, height: 740 });
  await page.waitForFunction(() => document.documentElement.scrollWidth <= innerWidth);
  await page.setViewportSize({ width: 1280, height: 800 });
}

async function signingIn() {
  const response = await page.goto(`${address}#token=wrong`);
  assert.match(response.headers()["content-security-policy"], /default-src 'none'/);
  await sees(page, "does not take this token");
  await inspect("sign-in");
  await focused(page.getByLabel("Token"));
  await keyboard.type(token);
  await keyboard.press("Enter");
  await title("Tools").waitFor();

  await button("Sign out").click();
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);
  // Only the fragment differs, so the page is not loaded anew.
  await page.goto(link);
  await title("Tools").waitFor();
  assert.equal(page.url(), address);
  await page.reload();
  await sees(page, "local:ping");
  assert.deepEqual(await page.context().cookies(), []);
}

async function runningByKeyboard() {
  await keyboard.press("/");
  await focused(page.getByRole("searchbox"));
  await keyboard.type("count words");
  await keyboard.press("ArrowDown");
  await focused(page.getByRole("list", { name: "Tools" }).getByRole("link").first());
  await tabTo(page.getByRole("link", { name: "text:count" }));
  await keyboard.press("Enter");
  await focused(title("text:count"));

  await tabTo(button("Run"));
  await keyboard.press("Enter");
  await sees(page, "This is required.");
  await focused(box("text"));
  await keyboard.type("either/or\nand both");
  await keyboard.press("Control+Enter");
  await sees(result, '"words"');
  assert.deepEqual(JSON.parse(await result.locator("pre").textContent()), { characters: 18, words: 3, lines: 2, bytes: 18 });
  await inspect("tools");
}

async function examplesAndRawJson() {
  await button("Count a sentence").click();
  assert.equal(await box("text").inputValue(), "Grüß dich");
  await button("JSON").click();
  const raw = box("Arguments as JSON");
  assert.deepEqual(JSON.parse(await raw.inputValue()), { text: "Grüß dich" });
  await raw.fill("{");
  await button("Run").click();
  await sees(page, "This is not JSON.");
  await raw.fill('{"text": "a", "unknown": 1}');
  await button("Form").click();
  await sees(page, "cannot hold these arguments");
  await button("Run").click();
  await result.locator(".pill.bad").waitFor();
}

async function approving() {
  await page.getByRole("searchbox").fill("bold");
  await page.getByRole("link", { name: ODD }).click();
  await sees(page.getByRole("article"), IMAGE);
  await box("text").fill(`${IMAGE}\u202e\u200b\u{e0041}`);
  // A double would take this for a whole number.
  await box("n").fill("1.00000000000000000001");
  await button("Run").click();
  await sees(page, "Enter a whole number.");
  await box("n").fill(BIG);
  await button("Run").click();
  await sees(result, "waits for approval");
  await tab("Approvals").getByText("1", { exact: true }).waitFor();

  await page.getByRole("link", { name: "Review it" }).click();
  const card = approval(BIG);
  const shown = await card.locator("pre").textContent();
  assert.ok(shown.includes(`"${IMAGE}\\u202e\\u200b\\udb40\\udc41"`) && shown.includes(`"n": ${BIG}`), shown);
  await button("Approve", card).click({ trial: true });
  await inspect("approvals");
  await tabTo(button("Approve", card));
  await keyboard.press("Enter");
  await sees(card, "Approved");

  await visit("Tools");
  await button("Run again").click();
  await sees(result, BIG);
  await sees(result, IMAGE);
  await inspect("tools-approved");
}

async function denying() {
  await visit("Approvals");
  await title("Nothing waits").waitFor();
  const first = await holdBack("the first");
  await approval("the first").waitFor();
  await holdBack("the second");
  const deny = button("Deny", approval("the second"));
  await deny.click({ trial: true });
  await deny.focus();
  const place = await deny.boundingBox();

  // Neither a call that goes nor one that comes may move the button, or take its focus.
  await post(`approvals/${first}/deny`, {});
  await holdBack("the third");
  await sees(approval("the first"), "Answered elsewhere");
  await approval("the third").waitFor();
  assert.deepEqual(await deny.boundingBox(), place);
  await focused(deny);

  await keyboard.press("Enter");
  await sees(approval("the second"), "Denied");
  const { error } = await post("call", { tool_id: ODD, args: { text: "the second", n: 1 } });
  assert.equal(error.code, "confirmation_denied");
  await button("Clear answered").click();
  assert.equal(await approval("").count(), 1);
  await button("Deny", approval("the third")).click();
  await tab("Approvals").locator(".badge").waitFor({ state: "hidden" });
}

async function sources() {
  await visit("Sources");
  const source = (name) => page.getByRole("article", { name, exact: true });
  await sees(source("notes").getByRole("list", { name: "Grants" }), "/notes");
  await sees(source("text"), "only clocks, randomness and a log");
  await sees(source("odd"), "ready");
  await inspect("sources");
}

async function activity() {
  await visit("Activity");
  const rows = page.getByRole("table", { name: "Recent calls" }).getByRole("row");
  const succeeded = (tool) => rows.filter({ hasText: tool }).filter({ has: page.getByText("ok", { exact: true }) }).first().waitFor();
  await succeeded("text:count");
  await succeeded(ODD);
  await post("call", { tool_id: "local:ping", args: {} });
  await succeeded("local:ping");
  for (const name of ["Call rate", "Errors", "Latency"]) {
    const chart = page.getByRole("img", { name: `${name} over time` });
    await chart.locator(".bar, .line, .dot").first().waitFor({ state: "attached" });
    assert.ok((await chart.locator("text").allTextContents()).some((label) => /^\d\d:\d\d$/.test(label)), `${name} has no time axis`);
  }
  await inspect("activity");
}

async function recovering() {
  const banner = page.getByText("The server cannot be reached.");
  await page.route("**/api/**", (route) => route.abort());
  await banner.waitFor();
  await keyboard.press("/");
  await keyboard.type("ping");
  // Long enough for the search to be sent, and to fail.
  await sleep(500);
  await page.unroute("**/api/**");
  await page.getByRole("link", { name: "local:ping" }).waitFor();
  await banner.waitFor({ state: "hidden" });
}

try {
  for (const step of [signingIn, runningByKeyboard, examplesAndRawJson, approving, denying, sources, activity, recovering]) {
    await step();
    assert.deepEqual(faults, [], `in ${step.name}`);
  }
  console.log('{"ok": true}');
} catch (error) {
  console.error("Faults:", faults, "\nThe page:\n", await page.locator("body").ariaSnapshot());
  throw error;
} finally {
  await browser.close();
}
