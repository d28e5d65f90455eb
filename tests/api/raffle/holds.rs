//! From the ranking to holds, and what losers learn.

use super::*;

async fn list_statuses(sale: &RaffleSale, shop: &Shop, good: &str) -> Vec<Value> {
    sale.list_results(shop, good).await.iter().map(|entry| entry["status"].clone()).collect()
}

#[tokio::test]
async fn units_go_to_entrants_in_rank_order_and_to_others_only_when_no_entrant_waits() {
    let mut shop = Shop::open().await;
    let sale = RaffleSale::set_up(&shop, 2).await;
    let (good, outsider, service) = (&sale.sizes[0], shop.shopper("outsider"), shop.service());
    enter_shoppers(&shop, "shopper", 6, good).await;
    enter_shoppers(&shop, "shopper", 1, &sale.hat).await;
    shop.travel_to(at(TODAY, AFTER_ROUND)).await;
    shop.wait_until_sql("SELECT phase = 'queued' FROM raffles").await;
    assert_eq!(list_statuses(&sale, &shop, good).await, ["WAITING"; 6]);

    shop.travel_to(at(TODAY, STARTS_AT)).await;
    assert_eq!(outsider.buy(good, 1).await.outcome(), "SOLD_OUT");
    let expected = ["WON", "WON", "WAITING", "WAITING", "WAITING", "WAITING"];
    wait_until(expected, async || list_statuses(&sale, &shop, good).await).await;
    let results = sale.list_results(&shop, good).await;
    let shoppers: Vec<Client> = results.iter().map(|entry| shop.shopper(entry["shopperId"].text())).collect();
    assert_eq!(Vec::from_iter(results.iter().map(|entry| entry["rank"].number())), [1, 2, 3, 4, 5, 6]);
    assert_eq!(shoppers[0].get_entry(good).await, results[0]);
    assert_eq!(shoppers[4].read("promotionGood", good, "waitlistPosition").await["waitlistPosition"], 3);
    let reservations = shop.await_events("order.reserved", 3).await;
    assert!(reservations.iter().any(|event| event["orderId"] == results[0]["order"]["id"]), "{reservations:?}");
    assert_eq!(outsider.buy(&sale.hat, 1).await.outcome(), "OK");
    assert_eq!(outsider.join_waitlist(good).await.accepted(), 5);

    // Rank 3 leaves, so the unit that rank 1 releases goes to rank 4.
    let mut socket = shoppers[3].socket().await;
    socket.start("subscription { myOrders { id status } }", json!({})).await;
    shoppers[2].leave_waitlist(good).await.accepted();
    shoppers[0].cancel(&results[0]["order"].id()).await.accepted();
    let hold = socket.next().await;
    assert_eq!(list_statuses(&sale, &shop, good).await, ["WON", "WON", "LOST", "WON", "WAITING", "WAITING"]);
    assert_eq!(shop.events_of("raffle.entries_lost").await, [] as [Value; 0]);

    for order in [hold.id(), results[1]["order"].id()] {
        service.confirm(&order).await.accepted();
    }
    let event = json!({ "rangeId": sale.range, "promotionGoodId": good, "entryCount": 6 });
    assert_eq!(shop.await_events("raffle.entries_lost", 1).await, [event]);
    wait_until("LOST", async || shoppers[4].get_entry(good).await["status"].clone()).await;
    let (passed, output) = sale.run_verify(&shop, &[]).await;
    assert!(passed && output.contains("4 entries got a hold. Warning: 1 with a better rank"), "{output}");
    shop.assert_counters_agree();
}

#[tokio::test]
async fn a_raffle_whose_round_never_arrives_sells_nothing_and_every_entry_loses() {
    let mut shop = Shop::open_with(&[("DOORBUSTER_BEACON_CHAIN", &beacon::format_chain())]).await;
    let sale = RaffleSale::set_up(&shop, 2).await;
    shop.shopper("ann").enter_raffle(&sale.hat).await.accepted();

    shop.travel_to(at(TODAY, ENDS_AT)).await;

    shop.await_events("raffle.entries_lost", 1).await;
    assert_eq!(shop.visitor().get_raffle(&sale.range).await["status"], "CANCELLED");
    assert_eq!(shop.shopper("ann").get_entry(&sale.hat).await["status"], "LOST");
    assert_eq!(shop.visitor().stock(&sale.hat).await, [2, 0, 0]);
}

/// 8,400 entries for each of two goods are 66 pages, which take two steps to append.
#[tokio::test]
async fn a_waitlist_that_is_filled_in_several_steps_is_in_rank_order_to_its_end() {
    let mut shop = Shop::open().await;
    let sale = RaffleSale::set_up(&shop, 2).await;
    let [small, large] = &sale.sizes;
    let insert_entries = format!(
        "INSERT INTO raffle_entries (range_id, lot_id, good_id, number, id, salt, shopper_id)
         SELECT range_id, lot_id, g.id, n, decode(md5(n::text), 'hex'), decode(md5('salt'), 'hex'), 'shopper-' || n
         FROM generate_series(1, 16800) n JOIN goods g ON g.id = CASE n % 2 WHEN 0 THEN {small} ELSE {large} END;
         INSERT INTO raffle_goods SELECT range_id, good_id, count(*) FROM raffle_entries GROUP BY 1, 2;
         UPDATE raffles SET last_entry = 16800, entry_count = 16800"
    );
    let mut sql = shop.execute_sql(&insert_entries).await;

    shop.travel_to(at(TODAY, STARTS_AT)).await;
    sale.wait_until_drawn(&shop).await;
    shop.wait_until_sql("SELECT queued_page_count > 0 FROM raffles").await;
    shop.wait_until_sql("SELECT phase = 'started' AND queued_page_count = 66 FROM raffles").await;

    for good in &sale.sizes {
        wait_until([0, 2, 0], async || shop.visitor().stock(good).await).await;
        for ticket in [3_i32, 257, 8_192, 8_193, 8_400] {
            let find_shopper = "SELECT shopper_id FROM waitlist WHERE good_id = $1::bigint AND ticket = $2";
            let find_shopper = sqlx::query_scalar(find_shopper).bind(good).bind(ticket);
            let shopper_id: String = find_shopper.fetch_one(&mut sql).await.unwrap();
            let selection = "waitlistPosition raffleEntry { rank status }";
            let expected =
                json!({ "waitlistPosition": ticket - 2, "raffleEntry": { "rank": ticket, "status": "WAITING" } });
            assert_eq!(shop.shopper(&shopper_id).read("promotionGood", good, selection).await, expected);
        }
    }
    shop.assert_counters_agree();
}

#[tokio::test]
async fn verify_reports_winners_whom_an_operator_cancels_or_flags() {
    let mut shop = Shop::open().await;
    let (sale, operator) = (RaffleSale::set_up(&shop, 1).await, shop.operator());
    enter_shoppers(&shop, "shopper", 2, &sale.hat).await;
    enter_shoppers(&shop, "flagged", 1, &sale.sizes[0]).await;
    operator.mutate("shoppersFlag", &[("shopperIds", "[ID!]!", json!(["flagged-0"]))], "count").await.accepted();
    shop.travel_to(at(TODAY, STARTS_AT)).await;
    wait_until([0, 1, 0], async || shop.visitor().stock(&sale.hat).await).await;

    operator.cancel(&sale.list_results(&shop, &sale.hat).await[0]["order"].id()).await.accepted();
    wait_until("OK", async || shop.shopper("outsider").buy(&sale.sizes[0], 1).await.outcome()).await;

    for warning in ["Warning: 1 with a better rank", "1 units held or sold, but only 0 of its 1 entries"] {
        wait_until(true, async || sale.run_verify(&shop, &[]).await.1.contains(warning)).await;
    }
}
