// Uses the plugin in a browser as a person would, while the command line changes the registry.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { chromium } from "playwright-core";

const { ADDRESS, PASSWORD, CHROMIUM, EXAMPLES, SCREENSHOTS } = process.env;

const autohand = (...words) => JSON.parse(execFileSync("autohand", ["--json", ...words]));
const isDisabled = (id, scope) => autohand("extensions", "show", id, "--scope", scope).disabled;

// If the workspace could set this, nothing below would work.
mkdirSync(".vscode");
writeFileSync(".vscode/settings.json", JSON.stringify({ "autohand.path": "./missing" }));
autohand("extensions", "new", "demo.greeter");

const browser = await chromium.launch({ executablePath: CHROMIUM, args: ["--disable-gpu", "--disable-quic"] });
const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
page.setDefaultTimeout(60_000);

const tree = page.getByRole("tree", { name: "Autohand packages" });
const row = (...texts) => texts.reduce((rows, hasText) => rows.filter({ hasText }), tree.getByRole("treeitem"));
const screenshot = (name) => page.screenshot({ path: `${SCREENSHOTS}/${name}.png` });

async function press(item, name) {
  await item.hover();
  await item.getByRole("button", { name }).click();
}

async function step(name, action) {
  await action();
  console.log(`ok: ${name}`);
}

try {
  await page.request.post(`${ADDRESS}/login`, { form: { password: PASSWORD } });
  await page.goto(`${ADDRESS}/?folder=${encodeURIComponent(process.cwd())}`);

  await step("the tree starts empty, whatever executable the workspace names", async () => {
    await page.getByRole("button", { name: "Autohand packages Section" }).click();
    await row("No packages are installed").waitFor();
  });

  await step("the tree follows an install", async () => {
    autohand("extensions", "install", `${EXAMPLES}/acme.git-insights`);
    await row("acme.git-insights", "active · user").click();
    await row("latest_commits").waitFor();
  });

  await step("the buttons disable and enable", async () => {
    await press(row("acme.git-insights"), "Disable Package");
    await row("acme.git-insights", "disabled · user").waitFor();
    assert.equal(isDisabled("acme.git-insights", "user"), true);
    await press(row("acme.git-insights"), "Enable Package");
    await row("acme.git-insights", "active · user").waitFor();
  });

  await step("the tree survives a daemon restart", async () => {
    autohand("daemon", "stop");
    autohand("extensions", "install", `${EXAMPLES}/acme.git-insights`, "--scope", "project");
    await row("acme.git-insights", "active · project").waitFor();
  });

  await step("a button acts on the scope of its own row", async () => {
    await press(row("acme.git-insights", "· user"), "Disable Package");
    await row("acme.git-insights", "· user").getByRole("button", { name: "Enable Package" }).waitFor();
    assert.deepEqual([isDisabled("acme.git-insights", "user"), isDisabled("acme.git-insights", "project")], [true, false]);
  });

  await step("a broken edit shows in the tree and in the editor, and the quick fix mends it", async () => {
    const tool = "demo.greeter/tools/greet.json";
    autohand("extensions", "install", "demo.greeter", "--link");
    await row("demo.greeter", "active").waitFor();
    writeFileSync(tool, readFileSync(tool, "utf8").replace('"handler"', '"handlr"'));
    await row("demo.greeter", "invalid").waitFor();
    await row("handlr").click();
    await page.locator(".squiggly-error").waitFor();
    await page.locator(".view-line", { hasText: "handlr" }).click();
    await page.keyboard.press("F8");
    await page.locator(".marker-widget").getByText("did you mean").waitFor();
    await screenshot("broken");
    await page.keyboard.press("Escape");
    // Auto Fix applies the preferred quick fix.
    await page.keyboard.press("Shift+Alt+Period");
    await page.locator(".squiggly-error").waitFor({ state: "detached" });
    await page.keyboard.press("ControlOrMeta+s");
    await row("demo.greeter", "active").waitFor();
  });
} finally {
  await screenshot("last");
  await browser.close();
}
