import assert from "node:assert/strict";
import { test } from "node:test";
import * as api from "./api.ts";
import { Phone } from "./phone.ts";

test("the last unit goes to one shopper, and then through the waitlist to another", async () => {
  const offers = [
    { name: "Wireless headphones", price: "99.00", catalogPrice: "199.00", quantity: 8 },
    { name: "Linen apron", size: "M", price: "14.90", catalogPrice: "32.00", limit: 2 },
    { name: "Desk lamp", price: "9.90", catalogPrice: "39.00", quantity: 1 },
    { name: "Linen apron", size: "L", price: "14.90", catalogPrice: "32.00", limit: 2 },
    { name: "Coffee grinder" },
  ];
  const ranges = [
    { name: "Lunch deals", startsAt: api.getTime(0), endsAt: api.getTime(150), offers },
    { name: "Happy hour", startsAt: api.getTime(330) },
    { startsAt: api.getTime(500) },
  ];
  const sale = await api.createSale(ranges, { name: "Hearth & Home flash sale" });
  await using ann = await Phone.open(sale);
  await using bob = await Phone.open(sale);

  await ann.pressButton(ann.getCard("Desk lamp"), "Buy");
  await ann.getCard("Desk lamp").getByText("1 held for you").waitFor();
  await bob.getCard("Desk lamp").getByText("Sold out").waitFor();
  assert.equal(
    await ann
      .getCard("Desk lamp")
      .getByText(/Sold out|Join waitlist/)
      .count(),
    0,
  );
  await ann.page.evaluate(() => scrollTo(0, 0));
  await ann.waitUntilOnScreen(ann.getHold("Desk lamp").getByRole("button", { name: "Pay" }));

  await bob.pressButton(bob.getCard("Desk lamp"), "Join waitlist");
  await bob.getCard("Desk lamp").getByText("No. 1 on the waitlist").waitFor();
  await bob.getCard("Linen apron, Size: L").getByText("Size: L").waitFor();
  await bob.pressButton(bob.getCard("Linen apron, Size: M"), "Buy");
  await bob
    .getHold("Size: M")
    .getByText(/Held for \d\d:\d\d:\d\d/)
    .waitFor();
  await ann.getCard("Linen apron, Size: M").getByText("49 left").waitFor();
  await bob.saveScreenshot("storefront");

  // With the order query failing, only `myOrders` can deliver Bob's hold and payment.
  await bob.interceptOperations(["Orders"], (route) => route.abort());
  await ann.pressButton(ann.getHold("Desk lamp"), "Cancel");
  await ann.getRegion("Your orders").getByText("Cancelled").waitFor();
  await bob.pressButton(bob.getHold("Desk lamp"), "Pay");
  await bob.getRegion("Your orders").getByText("Paid").waitFor();
  await bob.getCard("Desk lamp").getByText("You bought this").waitFor();
});

test("a double tap acts once, even if the first response arrives between the taps", async () => {
  const sale = await api.createRunningSale([
    { name: "Kettle", limit: 5 },
    { name: "Lamp", quantity: 1 },
  ]);
  await api.placeOrder(api.serviceToken, sale.goodIds[1], "another-shopper");
  await using _lottery = await api.startLottery([{ name: "A fortune", kind: "TEXT", content: "Good luck" }]);
  await using phone = await Phone.open(sale);
  const [kettle, lamp, lottery] = [phone.getCard("Kettle"), phone.getCard("Lamp"), phone.getRegion("Prize draw")];
  await lamp.getByText("Sold out").waitFor();

  await phone.doubleTapButton(lottery, lottery.getByText("4 draws left"));
  await phone.doubleTapButton(lamp, lamp.getByText("No. 1 on the waitlist"));
  await phone.doubleTapButton(kettle, kettle.getByText("1 held for you"));

  const requestCounts = ["Draw", "LeaveWaitlist", "PlaceOrder"].map((name) => phone.countDistinctRequests(name));
  assert.deepEqual(requestCounts, [1, 0, 1]);

  await phone.pressButton(lamp, "Leave");
  await lamp.getByRole("button", { name: "Join waitlist" }).waitFor();
  await phone.pressButton(kettle, "Buy");
  await kettle.getByText("2 held for you").waitFor();
});

test("a failed refresh or a lost response never causes a second order", async () => {
  const sale = await api.createRunningSale(["Kettle", "Lamp", "Toaster"].map((name) => ({ name, limit: 5 })));
  await using phone = await Phone.open(sale);
  const [kettle, lamp, toaster] = [phone.getCard("Kettle"), phone.getCard("Lamp"), phone.getCard("Toaster")];
  const listStatuses = async (): Promise<string[]> =>
    (await api.listOrders(await phone.getToken())).map(({ status }) => status);
  await kettle.waitFor();

  // Every query fails after the purchase.
  await phone.interceptOperations(["Board", "Goods", "Orders", "Lottery", "Awards"], (route) => route.abort());
  await phone.pressButton(kettle, "Buy");
  await phone.getHold("Kettle").waitFor();
  await kettle.getByRole("button", { name: "Buy", disabled: false }).waitFor();
  assert.equal(await phone.page.getByRole("alert").count(), 0);
  await phone.page.unrouteAll({ behavior: "ignoreErrors" });

  // The order is stored and its response is lost, so the page retries.
  let lostResponseCount = 1;
  await phone.interceptOperations(["PlaceOrder"], async (route) => {
    if (lostResponseCount-- <= 0) return route.fallback();
    await route.fetch({ timeout: 0 });
    await route.abort();
  });
  await phone.pressButton(lamp, "Buy");
  await phone.getHold("Lamp").waitFor();
  await lamp.getByRole("button", { name: "Buy", disabled: false }).waitFor();
  assert.deepEqual(await listStatuses(), ["RESERVED", "RESERVED"]);

  // Every response is lost, so the key stays stored while its order is cancelled.
  lostResponseCount = Infinity;
  await phone.pressButton(toaster, "Buy");
  await phone.getHold("Toaster").waitFor();
  await phone.page.reload();
  lostResponseCount = 0;
  await phone.pressButton(phone.getHold("Toaster"), "Cancel");
  await phone.getRegion("Your orders").getByText("Cancelled").waitFor();
  await phone.pressButton(toaster, "Buy");
  await toaster.getByRole("alert").getByText("no longer open. Nothing new was ordered").waitFor();
  await phone.pressButton(toaster, "Buy");
  await phone.getHold("Toaster").waitFor();
  assert.deepEqual(await listStatuses(), ["RESERVED", "CANCELLED", "RESERVED", "RESERVED"]);
});

test("every order and every good can be listed, and an old hold is always shown", async () => {
  const offers = Array.from({ length: 21 }, (_, index) => ({
    name: `Item ${String.fromCharCode(65 + index)}`,
    limit: 20,
  }));
  const sale = await api.createRunningSale(offers);
  await using phone = await Phone.open(sale);
  const token = await phone.getToken();
  await api.placeOrder(token, sale.goodIds[0]);
  await api.confirmOrder(await api.placeOrder(token, sale.goodIds[1]));
  for (let count = 0; count < 10; count++) await api.cancelOrder(await api.placeOrder(token, sale.goodIds[2]));

  await phone.page.reload();

  await phone.getHold("Item A").waitFor();
  await phone.pressButton(phone.page, "Show older orders");
  await phone.getRegion("Your orders").getByText("Item B").waitFor();
  assert.equal(await phone.getRegion("Your orders").getByRole("listitem").count(), 11);

  await phone.pressButton(phone.page, "Show more goods");
  await phone.getCard("Item U").waitFor();
  await api.placeOrder(api.serviceToken, sale.goodIds[20], "another-shopper");
  await phone.getCard("Item U").getByText("49 left").waitFor();
});
