import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import * as api from "./api.ts";
import { server } from "./environment.ts";
import { Phone } from "./phone.ts";

test("a payment that fails or hangs shows an error in its own row, and can be repeated", async () => {
  const sale = await api.createRunningSale([{ name: "Kettle" }]);
  await using phone = await Phone.openWithFakeClock(sale);
  const hold = phone.getHold("Kettle");
  const paymentError = hold.getByRole("alert").getByText("The payment was not confirmed");
  await phone.pressButton(phone.getCard("Kettle"), "Buy");
  await hold.waitFor();

  server.disconnect();
  await phone.pressButton(hold, "Pay");
  await paymentError.waitFor();
  await phone.page.getByText("Reconnecting…").waitFor();
  assert.equal(await phone.page.locator("vite-error-overlay").count(), 0);
  await phone.saveScreenshot("outage");
  server.reconnect();

  // The first request gets no response. The WebSocket reconnects meanwhile, which must not reset the row.
  let paymentCount = 0;
  await phone.page.route("**/host/pay?*", (route) => ++paymentCount > 1 && route.continue());
  await Promise.all([phone.page.waitForRequest("**/host/pay?*"), phone.pressButton(hold, "Pay")]);
  await phone.fastForwardUntil(paymentError);

  await phone.pressButton(hold, "Pay");
  await phone.getRegion("Your orders").getByText("Paid").waitFor();
});

test("a page that is loaded during an outage, or with a rejected token, recovers", async () => {
  const sale = await api.createRunningSale([{ name: "Kettle" }]);
  server.disconnect();
  await using phone = await Phone.openWithFakeClock(sale);
  await phone.page.getByText("Retrying…").waitFor();
  // Five minutes pass, far longer than a mutation is retried for.
  for (let step = 0; step < 10; step++) {
    await phone.page.clock.fastForward(30_000);
    await phone.page.evaluate(() => fetch("/graphql").then(() => {}));
  }
  await phone.page.getByText("Retrying…").waitFor();

  server.reconnect();
  await phone.fastForwardUntil(phone.getCard("Kettle"));
  await phone.pressButton(phone.getCard("Kettle"), "Buy");
  await phone.getHold("Kettle").waitFor();

  // The new token must be for the same shopper, who still has the hold.
  await phone.page.evaluate(() => sessionStorage.setItem("token", "expired.or.invalid"));
  await phone.page.reload();
  await phone.getHold("Kettle").waitFor();
});

test("subscriptions are renewed after an error or a lost connection, and missed changes are loaded", async () => {
  const sale = await api.createRunningSale([{ name: "Kettle", limit: 5 }]);
  // The first attempt of each subscription gets an error, as it does from a server that is overloaded.
  const rejectedPayloads = new Set<string>();
  const rejectFirstSubscriptions = (page: Page): Promise<unknown> =>
    page.routeWebSocket("**/graphql", (socket) => {
      const upstream = socket.connectToServer();
      socket.onMessage((text) => {
        const { id, type, payload } = JSON.parse(String(text));
        if (type !== "subscribe" || rejectedPayloads.has(JSON.stringify(payload))) return upstream.send(text);
        rejectedPayloads.add(JSON.stringify(payload));
        socket.send(
          JSON.stringify({
            id,
            type: "error",
            payload: [{ message: "Overloaded", extensions: { code: "UNAVAILABLE" } }],
          }),
        );
      });
    });
  await using phone = await Phone.open(sale, rejectFirstSubscriptions);
  await phone.getCard("Kettle").getByText("50 left").waitFor();

  // With queries failing, only the subscriptions can deliver the order and the stock.
  await phone.interceptOperations(["Goods", "Orders"], (route) => route.abort());
  const orderId = await api.placeOrder(await phone.getToken(), sale.goodIds[0]);
  await phone.getHold("Kettle").waitFor();
  await phone.getCard("Kettle").getByText("49 left").waitFor();
  await phone.page.unrouteAll({ behavior: "ignoreErrors" });

  server.disconnect();
  await phone.page.getByText("Reconnecting…").waitFor();
  await api.cancelOrder(orderId);
  server.reconnect();
  await phone.getRegion("Your orders").getByText("Cancelled").waitFor();
  await phone.getCard("Kettle").getByText("50 left").waitFor();
  await phone.page.getByText("Reconnecting…").waitFor({ state: "detached" });
});
