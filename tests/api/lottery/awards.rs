//! The four kinds of award, and their delivery.

use chrono::TimeDelta;

use super::*;

/// Ann wins a prize of this kind. Returns the lottery and the award.
async fn win(shop: &Shop, kind: &str) -> (String, Value) {
    let lottery = shop.operator().launch(lottery_input(&[prize_of_kind(kind, 2)])).await;
    let award = shop.shopper("ann").draw(&lottery).await.accepted()["award"].clone();
    (lottery, award)
}

async fn acknowledge(shop: &Shop, award: &str, reference: &str) -> Value {
    let arguments = [id(award), ("reference", "String", json!(reference))];
    shop.service().mutate("awardAcknowledge", &arguments, "award { status reference }").await
}

async fn set_address(shopper: &Client, award: &str, lines: &str) -> Value {
    let arguments = [id(award), ("address", "ShippingAddressInput!", json!({ "name": "Ann", "lines": lines }))];
    shopper.mutate("awardAddressSet", &arguments, "award { status deliveryAttempts }").await
}

async fn list_overdue_awards(shop: &Shop, hours: i64) -> Vec<String> {
    let won_before = shop.now() - TimeDelta::hours(hours);
    let filter = [("status", "AwardStatus", json!("PENDING")), ("wonBefore", "DateTime", json!(won_before))];
    shop.operator().query("awards", &filter, "nodes { id }").await.ids()
}

#[tokio::test]
async fn a_text_is_delivered_at_once() {
    let shop = Shop::open().await;

    let (lottery, award) = win(&shop, "TEXT").await;

    assert_eq!([&award["status"], &award["content"]], ["DELIVERED", "Well done"]);
    assert_eq!(set_address(&shop.shopper("ann"), &award.id(), "1 Lane").await.problems(), ["INVALID id"]);
    let prize = shop.operator().get_strategy(&lottery).await["prizes"][0].id();
    let event =
        json!({ "awardId": award.id(), "lotteryId": lottery, "shopperId": "ann", "prizeId": prize, "kind": "TEXT" });
    wait_until(vec![event], async || shop.events_of("award.delivered").await).await;
}

#[tokio::test]
async fn a_redeem_code_is_shown_to_its_winner_alone() {
    let shop = Shop::open().await;

    let (lottery, award) = win(&shop, "REDEEM_CODE").await;
    let for_bob = json!({ "lotteryId": lottery, "idempotencyKey": "key", "shopperId": "bob" });

    assert_eq!([&award["status"], &award["code"]], ["DELIVERED", "CODE-0"]);
    assert_eq!(shop.shopper("ann").get_award(&award.id()).await["code"], "CODE-0");
    assert_eq!(shop.service().draw_with(for_bob).await.accepted()["award"]["code"], "CODE-1");
    shop.await_events("award.delivered", 2).await;
    let (operator, service) = (shop.operator(), shop.service());
    let others = [
        operator.list_draws(&lottery).await,
        service.list_draws(&lottery).await,
        shop.events_of("award.delivered").await,
    ];
    assert!(!json!(others).to_string().contains("CODE-"), "{others:?}");
}

#[tokio::test]
async fn a_coupon_is_requested_until_the_host_acknowledges_it() {
    let mut shop = Shop::open().await;
    let (_, award) = win(&shop, "COUPON").await;
    let (award, status, service) = (award.id(), &award["status"], shop.service());
    assert_eq!(status, "PENDING");
    assert!(list_overdue_awards(&shop, 1).await.is_empty());

    shop.travel_to(at(TODAY, "12:00:00")).await;
    wait_until(true, async || shop.events_of("award.requested").await.len() >= 2).await;
    let again = &shop.events_of("award.requested").await[1];
    assert_eq!(
        [&again["awardId"], &again["content"], &again["attempt"]],
        [&json!(award), &json!("Well done"), &json!(2)]
    );
    assert_eq!(list_overdue_awards(&shop, 1).await, [&*award]);

    let delivered = json!({ "status": "DELIVERED", "reference": "C-1" });
    assert_eq!(acknowledge(&shop, &award, "C-1").await.accepted(), delivered);
    assert_eq!(acknowledge(&shop, &award, "C-2").await.accepted(), delivered);
    let acknowledged = service.get_award(&award).await;
    shop.travel_to(at(TOMORROW, "23:00:00")).await;
    sleep_ms(600).await;
    assert_eq!(service.get_award(&award).await, acknowledged);
    assert!(list_overdue_awards(&shop, 0).await.is_empty());
}

#[tokio::test]
async fn a_parcel_waits_for_its_winners_address_and_then_for_shipment() {
    let shop = Shop::open().await;
    let (_, award) = win(&shop, "PHYSICAL").await;
    let (ann, id) = (shop.shopper("ann"), award.id());
    assert_eq!([&award["status"], &award["deliveryAttempts"]], [&json!("PENDING"), &json!(0)]);
    assert_eq!(acknowledge(&shop, &id, "early").await.problems(), ["WRONG_STATUS id"]);
    assert_eq!(set_address(&shop.shopper("bob"), &id, "Bob's").await.problems(), ["NOT_FOUND id"]);
    assert_eq!(set_address(&ann, &id, " ").await.problems(), ["INVALID address.lines"]);

    for (lines, attempts) in [("1 Lane", 1), ("1 Lane", 1), ("2 Road", 2)] {
        assert_eq!(set_address(&ann, &id, lines).await.accepted()["deliveryAttempts"], attempts);
    }

    shop.await_events("award.requested", 2).await;
    assert_eq!(shop.events_of("award.requested").await[1]["address"]["lines"], "2 Road");
    assert_eq!(acknowledge(&shop, &id, "TRACK-1").await.accepted()["status"], "DELIVERED");
    assert_eq!(ann.get_award(&id).await["reference"], "TRACK-1");
    assert_eq!(set_address(&ann, &id, "3 Street").await.problems(), ["WRONG_STATUS id"]);
}
