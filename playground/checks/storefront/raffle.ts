import { test } from "node:test";
import * as api from "./api.ts";
import { server } from "./environment.ts";
import { Phone } from "./phone.ts";

test("two shoppers enter a raffle for one unit: the first rank gets the hold, and the second waits", async () => {
  const raffle = { entriesOpenAt: api.getTime(0), entriesCloseAt: api.getTime(120) };
  const offers = ["42", "43"].map((size) => ({
    name: "Trail runner",
    size,
    price: "89.00",
    catalogPrice: "140.00",
    quantity: 1,
  }));
  const ranges = [
    { startsAt: api.getTime(0), endsAt: api.getTime(60) },
    { name: "Sneaker drop", startsAt: api.getTime(240), raffle, offers },
  ];
  const sale = await api.createSale(ranges, { name: "Sneaker day" });
  await using ann = await Phone.openWithFakeClock(sale);
  await using bob = await Phone.openWithFakeClock({ channel: "default" });
  await bob.page.getByRole("heading", { name: "No sale today" }).waitFor();
  await bob.page.getByRole("link", { name: sale.channel, exact: true }).click();
  const [size42, size43] = ["Trail runner, Size: 42", "Trail runner, Size: 43"] as const;
  for (const phone of [ann, bob]) await phone.pressButton(phone.page, "Sneaker drop Enter now");
  await ann.page.getByText("Entries close in").waitFor();

  await ann.pressButton(ann.getCard(size43), "Enter");
  await ann.pressButton(ann.getCard(size43), "Withdraw");
  await ann.pressButton(ann.getCard(size43), "Enter");
  await ann.getCard(size43).getByText("You are entered").waitFor();
  // Entering for another size replaces the choice.
  await ann.pressButton(ann.getCard(size42), "Enter");
  await ann.getCard(size42).getByText("You are entered").waitFor();
  await ann.getCard(size43).getByRole("button", { name: "Enter" }).waitFor();
  await bob.pressButton(bob.getCard(size42), "Enter");
  await bob.getCard(size42).getByText("You are entered").waitFor();
  await bob.saveScreenshot("raffle");

  await server.advanceClock(120);
  for (const phone of [ann, bob]) await phone.fastForwardUntil(phone.getCard(size42).getByText(/Your rank is [12]/));
  await ann.fastForwardUntil(ann.getRegion("Raffle").getByText("The draw is complete"));
  const [winner, loser] = (await ann.getCard(size42).getByText("Your rank is 1").isVisible()) ? [ann, bob] : [bob, ann];
  await loser.getCard(size42).getByText("Your rank is 2").waitFor();

  await server.advanceClock(120);
  await winner.fastForwardUntil(winner.getHold("Size: 42"));
  await loser.fastForwardUntil(loser.getCard(size42).getByText("No. 1 on the waitlist"));
  await winner.pressButton(winner.getHold("Size: 42"), "Pay");
  await winner.getRegion("Your orders").getByText("Paid").waitFor();
  await loser.fastForwardUntil(loser.getCard(size42).getByText("Your entry did not win"));
  await loser.saveScreenshot("raffle-lost");
});
