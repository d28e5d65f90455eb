// One shopper's browser tab, at the size of a phone.

import assert from "node:assert/strict";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Locator, Page, Request, Route } from "playwright-core";
import { browser, storefrontUrl } from "./environment.ts";

/** Only a failing test waits this long. */
const WAIT_TIMEOUT_MS = 90_000;
const VIEWPORT = { width: 375, height: 750 };
/** Longer than the storefront's double-tap interval. */
const PRESS_INTERVAL_MS = 550;
/** Longer than the storefront's refresh interval, request timeout and retry delays. */
const CLOCK_STEP_MS = 31_000;

const getOperationName = (request: Request): string | undefined =>
  /(?:query|mutation) (\w+)/.exec(request.postData() ?? "")?.[1];

export class Phone {
  readonly page: Page;
  #pageErrors: string[] = [];
  #requests: Request[] = [];
  #lastPressTime = 0;

  private constructor(page: Page) {
    this.page = page;
    page.setDefaultTimeout(WAIT_TIMEOUT_MS);
    page.on("pageerror", (error) => this.#pageErrors.push(error.message));
    page.on("request", (request) => this.#requests.push(request));
  }

  /** `preparePage` runs before the page loads. */
  static async open({ channel }: { channel: string }, preparePage?: (page: Page) => Promise<unknown>): Promise<Phone> {
    const phone = new Phone(await browser.newPage({ viewport: VIEWPORT, isMobile: true, locale: "en-US" }));
    await preparePage?.(phone.page);
    await phone.page.goto(`${storefrontUrl}?channel=${channel}`);
    return phone;
  }

  /** Opens a page whose timers `fastForwardUntil` can advance. */
  static openWithFakeClock(sale: { channel: string }): Promise<Phone> {
    return Phone.open(sale, (page) => page.clock.install());
  }

  async [Symbol.asyncDispose](): Promise<void> {
    const pageWidth = await this.page.evaluate(() => document.documentElement.scrollWidth);
    await this.page.unrouteAll({ behavior: "ignoreErrors" });
    await this.page.close();
    assert.deepEqual(this.#pageErrors, []);
    assert.equal(pageWidth, VIEWPORT.width, "the page is wider than the viewport");
  }

  getCard(name: string): Locator {
    return this.page.getByRole("article", { name });
  }

  getRegion(name: "Unpaid orders" | "Your orders" | "Your prizes" | "Prize draw" | "Raffle"): Locator {
    return this.page.getByRole("region", { name });
  }

  getHold(name: string): Locator {
    return this.getRegion("Unpaid orders").getByRole("listitem").filter({ hasText: name });
  }

  async getToken(): Promise<string> {
    return (await (await this.page.waitForFunction(() => sessionStorage.getItem("token"))).jsonValue())!;
  }

  /** Presses a button in `container`, late enough after the previous press not to count as a double tap. */
  async pressButton(container: Locator | Page, name: string): Promise<void> {
    await sleep(Math.max(0, this.#lastPressTime + PRESS_INTERVAL_MS - performance.now()));
    await container.getByRole("button", { name }).click();
    this.#lastPressTime = performance.now();
  }

  /**
   * Taps a button twice, and waits in between until `firstResult` is shown and the button is enabled again. The events
   * have explicit timestamps 200 ms apart, so the page sees a double tap however long that wait takes.
   */
  async doubleTapButton(container: Locator, firstResult: Locator): Promise<void> {
    const button = container.getByRole("button", { disabled: false });
    const session = await this.page.context().newCDPSession(this.page);
    await button.hover();
    const box = (await button.boundingBox())!;
    const position = { x: box.x + box.width - 20, y: box.y + box.height / 2 };
    const dispatchTap = async (timeMs: number): Promise<void> => {
      for (const type of ["mousePressed", "mouseReleased"] as const) {
        await session.send("Input.dispatchMouseEvent", {
          type,
          ...position,
          button: "left",
          clickCount: 1,
          timestamp: timeMs / 1_000,
        });
      }
    };
    await sleep(PRESS_INTERVAL_MS);
    const startTimeMs = Date.now() - 200;
    await dispatchTap(startTimeMs);
    await firstResult.waitFor();
    await button.waitFor();
    await dispatchTap(startTimeMs + 200);
    // A request that the second tap starts is reported before this one completes.
    await this.page.evaluate(() =>
      fetch("/")
        .then(() => fetch("/"))
        .then(() => {}),
    );
  }

  /** Counts a retry, which has the same body, as the same request. */
  countDistinctRequests(operationName: string): number {
    const matching = this.#requests.filter((request) => getOperationName(request) === operationName);
    return new Set(matching.map((request) => request.postData())).size;
  }

  /** Handles the requests of the named operations until `page.unrouteAll` is called. */
  async interceptOperations(operationNames: string[], handleRoute: (route: Route) => Promise<void>): Promise<void> {
    await this.page.route("**/graphql", (route) =>
      operationNames.includes(getOperationName(route.request()) ?? "") ? handleRoute(route) : route.fallback(),
    );
  }

  /** Advances the page's timers until `locator` is visible. A step also times out pending requests, so the waits grow. */
  async fastForwardUntil(locator: Locator): Promise<void> {
    for (let timeout = 1_000; ; timeout *= 2) {
      await this.page.clock.fastForward(CLOCK_STEP_MS);
      try {
        return await locator.waitFor({ timeout });
      } catch (error) {
        if (timeout > WAIT_TIMEOUT_MS / 2) throw error;
      }
    }
  }

  /** Waits until the element is entirely within the viewport, without scrolling to it. */
  async waitUntilOnScreen(locator: Locator): Promise<void> {
    await this.page.waitForFunction(
      (element) => {
        const { left, top, right, bottom } = element!.getBoundingClientRect();
        return left >= 0 && top >= 0 && right <= innerWidth && bottom <= innerHeight;
      },
      await locator.elementHandle(),
    );
  }

  /** Does nothing unless STOREFRONT_SCREENSHOT_DIRECTORY is set. */
  async saveScreenshot(name: string): Promise<void> {
    const directory = process.env.STOREFRONT_SCREENSHOT_DIRECTORY;
    if (directory) await this.page.screenshot({ path: path.join(directory, `${name}.png`), animations: "disabled" });
  }
}
