//! Pausing, resuming and adjusting a good, and the trail that it leaves.

use futures_util::future::join_all;

use crate::support::*;

#[tokio::test]
async fn once_a_pause_is_answered_no_node_sells_and_holds_can_still_be_paid() {
    let mut shop = Shop::open().await;
    let other = shop.add_node().await;
    let sale = Sale::of(2).set_up(&shop).await;
    let ann = shop.shopper("ann").via(&other);
    let order = ann.buy_with_key(&sale.good, 1, "key").await.accepted();

    assert_eq!(shop.operator().pause_good(&sale.good).await.accepted()["paused"], true);

    assert_eq!(shop.shopper("bob").via(&other).buy(&sale.good, 5).await.outcome(), "PAUSED");
    assert_eq!(ann.buy_with_key(&sale.good, 1, "key").await.accepted(), order);
    shop.service().confirm(&order.id()).await.accepted();
    shop.operator().pause_good(&sale.good).await.accepted();
    shop.operator().resume_good(&sale.good).await.accepted();
    shop.shopper("bob").via(&other).buy(&sale.good, 1).await.accepted();
    assert_eq!(shop.events_of("promotion_good.paused").await.len(), 1);
    assert_eq!(shop.events_of("promotion_good.resumed").await.len(), 1);
    shop.operator().pause_good(&sale.good).await.accepted();
    assert_eq!(shop.shopper("cat").buy(&sale.good, 1).await.outcome(), "PAUSED");
}

#[tokio::test]
async fn a_late_payment_does_not_buy_a_paused_good() {
    let shop = Shop::open().await;
    let sale = Sale::of(2).hold_seconds(1).set_up(&shop).await;
    let order = shop.shopper("ann").buy(&sale.good, 1).await.accepted().id();
    shop.operator().pause_good(&sale.good).await.accepted();
    wait_until("EXPIRED", async || shop.service().order_status(&order).await).await;

    assert_eq!(shop.service().confirm(&order).await.outcome(), "ORDER_EXPIRED");
}

#[tokio::test]
async fn an_adjustment_applies_once_and_takes_back_only_free_units() {
    let mut shop = Shop::open().await;
    let other = shop.add_node().await;
    let sale = Sale::of(3).limit(2).set_up(&shop).await;
    shop.shopper("ann").buy(&sale.good, 2).await.accepted();
    let operators = [shop.operator(), shop.operator().via(&other)];

    let retries =
        join_all(operators.iter().cycle().take(10).map(|operator| operator.adjust(&sale.good, 4, "more"))).await;

    assert!(retries.iter().all(|retry| retry.accepted() == json!({ "quantity": 7, "remaining": 5 })), "{retries:?}");
    let operator = shop.operator();
    assert_eq!(operator.adjust(&sale.good, 5, "more").await.problems(), ["IDEMPOTENCY_CONFLICT idempotencyKey"]);
    for refused in [-6, 0, SKU_STOCK, i32::MAX.into(), i32::MIN.into()] {
        assert_eq!(operator.adjust(&sale.good, refused, "less").await.problems(), ["INVALID by"]);
    }
    assert_eq!(operator.adjust(&sale.good, -5, "less").await.accepted(), json!({ "quantity": 2, "remaining": 0 }));
    assert_eq!(shop.shopper("bob").buy(&sale.good, 1).await.outcome(), "SOLD_OUT");
    assert_eq!(shop.events_of("promotion_good.adjusted").await.len(), 2);
    shop.assert_counters_agree();
}

#[tokio::test]
async fn a_good_can_be_paused_before_its_start_but_adjusted_only_while_it_runs() {
    let mut shop = Shop::open().await;
    let sale = Sale::of(3).hours(11, 12).set_up(&shop).await;
    let operator = shop.operator();

    operator.pause_good(&sale.good).await.accepted();
    assert_eq!(operator.adjust(&sale.good, 1, "key").await.outcome(), "NOT_STARTED");
    assert_eq!(operator.pause_good("999").await.outcome(), "NOT_FOUND");
    shop.travel_to(at(TODAY, "11:00:00")).await;
    assert_eq!(shop.shopper("ann").buy(&sale.good, 1).await.outcome(), "PAUSED");
    shop.travel_to(at(TODAY, "12:00:00")).await;
    assert_eq!(operator.resume_good(&sale.good).await.outcome(), "ENDED");
    assert_eq!(operator.adjust(&sale.good, 1, "key").await.outcome(), "ENDED");
}

#[tokio::test]
async fn the_audit_trail_says_who_did_what_and_when() {
    let shop = Shop::open().await;
    let began = shop.now();
    let sale = Sale::of(3).set_up(&shop).await;
    let oscar = shop.bearer_of(token(json!({ "sub": "oscar", "role": "operator" })));
    oscar.pause_good(&sale.good).await.accepted();
    oscar.adjust(&sale.good, 2, "key").await.accepted();
    oscar.adjust(&sale.good, -99, "refused").await.outcome();
    let trail = async |filter: &[Argument<'_>]| {
        oscar.query("auditTrail", filter, "nodes { at actorId actorRole action detail }").await
    };

    let everything = trail(&[("first", "Int", json!(50))]).await;

    let told: Vec<_> = everything
        .items()
        .iter()
        .map(|entry| format!("{} {}", entry["actorId"].text(), entry["action"].text()))
        .collect();
    let expected = [
        "oscar promotion_good.adjusted",
        "oscar promotion_good.paused",
        "olga application.approved",
        "olga application.submitted",
        "olga activity.released",
        "olga activity.created",
    ];
    assert_eq!(told, expected);
    assert_eq!(everything.items()[0]["detail"], json!({ "by": 2, "reason": "Counted again" }));
    assert!(everything.items().iter().all(|entry| (began..shop.now()).contains(&entry["at"].instant())));
    let of_good =
        trail(&[("subjectType", "String", json!("promotion_good")), ("subjectId", "ID", json!(sale.good))]).await;
    assert_eq!(of_good, trail(&[("actorId", "ID", json!("oscar"))]).await);
    assert_eq!(of_good.items(), &everything.items()[..2]);
}
