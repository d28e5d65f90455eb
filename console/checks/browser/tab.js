// A browser tab with the console, and the actions and assertions that the steps share.

import { readFile } from "node:fs/promises";
import axe from "axe-core";

const TIMEOUT_MS = 90_000;

/** @typedef {Awaited<ReturnType<typeof import("../../../playground/checks/browser.js").launchBrowser>>} Browser */
/** @typedef {Awaited<ReturnType<Browser["newPage"]>>} Page */
/** @typedef {ReturnType<Page["locator"]>} Locator */
/** @typedef {{server: import("./server.js").Server, operator: Tab, seller: Tab}} Fixture */

export class Tab {
  /** Uncaught exceptions, and violations of the Content-Security-Policy or of accessibility rules. @type {string[]} */
  errors = [];

  /** @param {Browser} browser */
  static async open(browser) {
    // Another zone than the shop's, so that any use of the browser's own zone shows.
    const page = await browser.newPage({
      viewport: { width: 1280, height: 800 },
      timezoneId: "America/Los_Angeles",
      reducedMotion: "reduce",
    });
    page.setDefaultTimeout(TIMEOUT_MS);
    if (process.env.CONSOLE_FROM_DISK) {
      await page.route(/\/console\/(main|routes|lib|ui|screens|styles)\b/, (route) =>
        route.fulfill({ path: new URL(route.request().url()).pathname.replace("/console", "page") }),
      );
    }
    return new Tab(page);
  }

  /** @param {Page} page */
  constructor(page) {
    this.page = page;
    this.dialog = page.getByRole("dialog");
    page.on("pageerror", (error) => this.errors.push(error.stack || `${error.name}: ${error.message}`));
    page.on(
      "console",
      (message) => /Content.Security.Policy|Trusted/.test(message.text()) && this.errors.push(message.text()),
    );
  }

  /** @type {(name: string, scope?: Locator) => Promise<void>} */
  click(name, scope = this.page.getByRole("main")) {
    return scope
      .getByRole("button", { name, exact: true })
      .or(scope.getByRole("link", { name, exact: true }))
      .click();
  }

  /** @param {string} name */
  async openScreen(name) {
    const previousHeader = await this.page.locator(".page-header").elementHandle();
    await this.click(name, this.page.getByRole("navigation", { name: "Screens" }));
    await previousHeader?.waitForElementState("hidden");
  }

  /**
   * Fills in fields by label. A label's unit or time zone in parentheses can be omitted.
   * @type {(values: Record<string, string | boolean>, scope?: Locator) => Promise<void>}
   */
  async fill(values, scope = this.page.getByRole("main")) {
    for (const [label, value] of Object.entries(values)) {
      const field = scope
        .getByLabel(new RegExp(`^${RegExp.escape(label)}( \\(.*\\))?$`))
        .and(scope.locator("input, select, textarea"));
      if (typeof value === "boolean") await field.setChecked(value);
      else if (await field.evaluate((element) => element.tagName === "SELECT"))
        await field.selectOption({ label: value });
      else await field.fill(value);
    }
  }

  /**
   * Fills in and submits the open dialog, and waits for it to close.
   * @type {(submitLabel: string, values?: Record<string, string | boolean>) => Promise<void>}
   */
  async confirm(submitLabel, values = {}) {
    await this.fill(values, this.dialog);
    await this.click(submitLabel, this.dialog);
    await this.dialog.waitFor({ state: "detached" });
  }

  /** @type {(name: string, lines: string[]) => Promise<void>} */
  async checkFile(name, lines) {
    await this.page
      .getByLabel("Spreadsheet", { exact: true })
      .setInputFiles({ name, mimeType: "text/csv", buffer: Buffer.from(lines.join("\n")) });
    await this.click("Check file");
  }

  /** @param {string} buttonName */
  async downloadText(buttonName) {
    const [download] = await Promise.all([this.page.waitForEvent("download"), this.click(buttonName)]);
    return readFile(await download.path(), "utf8");
  }

  /** @type {(text: string | RegExp) => Promise<void>} */
  waitForText(text) {
    return this.page.getByText(text).filter({ visible: true }).first().waitFor();
  }

  /**
   * Waits for the table row or the labelled value that contains all of `texts`, and returns it.
   * @param {(string | RegExp)[]} texts
   */
  async findRow(...texts) {
    const row = texts
      .reduce((rows, hasText) => rows.filter({ hasText }), this.page.locator("tbody tr, dl > div"))
      .first();
    await row.waitFor();
    return row;
  }

  /**
   * Records serious and critical violations. With CONSOLE_SCREENSHOTS set, also saves a screenshot in that directory.
   * @param {string} screenName
   */
  async checkAccessibility(screenName) {
    const { page } = this;
    await page.getByRole("progressbar", { name: "Loading" }).first().waitFor({ state: "detached" });
    if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
    const { violations } = await page.evaluate(() => {
      const options = { resultTypes: ["violations"], preload: false };
      // Rows repeat the same markup, so the first few stand for the rest.
      return /** @type {Promise<axe.AxeResults>} */ (
        /** @type {any} */ (window).axe.run({ exclude: "tbody tr:nth-child(n + 6)" }, options)
      );
    });
    const directory = process.env.CONSOLE_SCREENSHOTS;
    if (directory) await page.screenshot({ path: `${directory}/${screenName}.png` });
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    const summaries = serious.flatMap(({ id, nodes }) =>
      nodes.map((node) => `${id}: ${node.html}: ${node.failureSummary}`),
    );
    this.errors.push(...summaries.map((summary) => `${screenName}: ${summary}`));
  }
}
