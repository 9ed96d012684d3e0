// Runs in Chromium the steps that browser.py sends, one JSON string a line, and answers each.

const fs = require("node:fs");
const readline = require("node:readline");
const { chromium } = require("playwright-core");

const AXE = fs.readFileSync(require.resolve("axe-core/axe.min.js"), "utf8");
const AsyncFunction = (async () => {}).constructor;

async function main() {
  const browser = await chromium.launch({ executablePath: "/usr/bin/chromium" });
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  page.setDefaultTimeout(60_000);
  const seen = { complaints: [], requests: [] };
  page.on("console", (line) => line.type() === "error" && seen.complaints.push(line.text()));
  page.on("pageerror", (error) => seen.complaints.push(String(error)));
  page.on("dialog", (dialog) => seen.complaints.push("a dialog") && dialog.dismiss());
  page.on("request", (request) => seen.requests.push(request.url()));

  const axe = async () => {
    if (!(await page.evaluate("'axe' in window"))) await page.evaluate(AXE);
    const { violations } = await page.evaluate("axe.run({ preload: false, resultTypes: ['violations'] })");
    return violations.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
  };
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const step = new AsyncFunction("page", "axe", "seen", `return (${JSON.parse(line)})`);
    const answer = await step(page, axe, seen).then(
      (value) => ({ value: value?.constructor?.name.includes("Response") ? value.status() : value }),
      (error) => ({ error: String(error) }),
    );
    console.log(JSON.stringify(answer));
  }
  await browser.close();
}

main();
