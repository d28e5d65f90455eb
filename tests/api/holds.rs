//! What becomes of an order: confirmed, cancelled, expired or refunded.

use chrono::TimeDelta;

use crate::support::*;

/// Past the 250 ms for which a unit that came back may still be answered as sold out.
const GRACE_MILLISECONDS: u64 = 300;

/// A sale in which Ann holds one unit, which is her limit. Returns her order's id.
async fn ann_holds_one_of(units: i64) -> (Shop, Sale, String) {
    let shop = Shop::open().await;
    let sale = Sale::of(units).set_up(&shop).await;
    let order = shop.shopper("ann").buy(&sale.good, 1).await.accepted().id();
    (shop, sale, order)
}

async fn let_expire(shop: &mut Shop, order: &str, time: &str) {
    shop.travel_to(at(TODAY, time)).await;
    wait_until("EXPIRED", async || shop.service().order_status(order).await).await;
}

async fn assert_stock(shop: &Shop, sale: &Sale, expected: [i64; 3]) {
    sleep_ms(GRACE_MILLISECONDS).await;
    assert_eq!(shop.visitor().stock(&sale.good).await, expected);
}

#[tokio::test]
async fn a_confirmed_order_is_sold_once_and_never_expires() {
    let (mut shop, sale, order) = ann_holds_one_of(5).await;
    let unpaid = shop.shopper("bob").buy(&sale.good, 1).await.accepted().id();

    let confirmed = shop.service().confirm(&order).await.accepted();

    assert_eq!(confirmed["status"], "CONFIRMED");
    assert_eq!(shop.service().confirm(&order).await.accepted(), confirmed);
    let_expire(&mut shop, &unpaid, "11:00:00").await;
    assert_eq!(shop.service().order(&order).await, confirmed);
    assert_stock(&shop, &sale, [4, 0, 1]).await;
}

#[tokio::test]
async fn cancelling_returns_the_units_and_the_allowance_once() {
    let (shop, sale, order) = ann_holds_one_of(5).await;
    let ann = shop.shopper("ann");

    let cancelled = ann.cancel(&order).await.accepted();
    assert_eq!(cancelled["status"], "CANCELLED");
    ann.buy(&sale.good, 1).await.accepted();

    assert_eq!(shop.service().cancel(&order).await.accepted(), cancelled);
    assert_eq!(ann.buy(&sale.good, 1).await.outcome(), "LIMIT_REACHED");
    assert_stock(&shop, &sale, [4, 1, 0]).await;
}

#[tokio::test]
async fn a_unit_that_comes_back_to_a_sold_out_good_is_on_sale_again_on_every_node() {
    let (mut shop, sale, order) = ann_holds_one_of(1).await;
    let other_node = shop.add_node().await;
    let bob = shop.shopper("bob").via(&other_node);
    assert_eq!(bob.buy(&sale.good, 1).await.outcome(), "SOLD_OUT");

    shop.shopper("ann").cancel(&order).await.accepted();
    assert_eq!(shop.shopper("cat").via(&other_node).buy(&sale.good, 2).await.outcome(), "SOLD_OUT");
    sleep_ms(GRACE_MILLISECONDS).await;

    assert_eq!(bob.buy(&sale.good, 1).await.outcome(), "OK");
}

#[tokio::test]
async fn an_unpaid_hold_gives_everything_back_within_two_seconds_of_its_expiry() {
    let shop = Shop::open().await;
    let sale = Sale::of(2).limit(2).hold_seconds(1).set_up(&shop).await;
    let ann = shop.shopper("ann");
    let order = ann.buy(&sale.good, 2).await.accepted();

    shop.sleep_until(order["expiresAt"].instant() + TimeDelta::seconds(2)).await;

    assert_eq!(ann.stock(&sale.good).await, [2, 0, 0]);
    assert_eq!(ann.order_status(&order.id()).await, "EXPIRED");
    assert_eq!(ann.buy(&sale.good, 2).await.outcome(), "OK");
}

#[tokio::test]
async fn a_refund_with_restock_returns_the_units_and_the_allowance_once() {
    let (shop, sale, order) = ann_holds_one_of(5).await;
    let service = shop.service();
    service.confirm(&order).await.accepted();

    let refunded = service.refund(&order, true).await.accepted();

    assert_eq!(refunded["status"], "REFUNDED");
    assert_eq!(service.refund(&order, true).await.accepted(), refunded);
    assert_stock(&shop, &sale, [5, 0, 0]).await;
    assert_eq!(shop.shopper("ann").buy(&sale.good, 1).await.outcome(), "OK");
    assert_eq!(shop.shopper("ann").buy(&sale.good, 1).await.outcome(), "LIMIT_REACHED");
}

#[tokio::test]
async fn a_refund_without_restock_returns_neither() {
    let (shop, sale, order) = ann_holds_one_of(5).await;
    let service = shop.service();
    service.confirm(&order).await.accepted();

    let refunded = service.refund(&order, false).await.accepted();

    assert_eq!(refunded["status"], "REFUNDED");
    assert_eq!(service.refund(&order, true).await.accepted(), refunded);
    assert_stock(&shop, &sale, [4, 0, 1]).await;
    assert_eq!(shop.shopper("ann").buy(&sale.good, 1).await.outcome(), "LIMIT_REACHED");
}

#[tokio::test]
async fn steps_outside_an_orders_path_are_refused() {
    let (shop, sale, order) = ann_holds_one_of(5).await;
    let service = shop.service();
    let cancelled = shop.shopper("bob").buy(&sale.good, 1).await.accepted().id();
    service.cancel(&cancelled).await.accepted();

    assert_eq!(service.refund(&cancelled, true).await.outcome(), "WRONG_STATUS");
    assert_eq!(service.refund(&order, true).await.outcome(), "WRONG_STATUS");
    service.confirm(&order).await.accepted();
    assert_eq!(service.cancel(&order).await.outcome(), "WRONG_STATUS");
    service.refund(&order, true).await.accepted();
    assert_eq!(service.cancel(&order).await.outcome(), "WRONG_STATUS");
    // A payment notice that is delivered again repeats a step already taken.
    assert_eq!(service.confirm(&order).await.accepted()["status"], "REFUNDED");
    assert_eq!(service.confirm("no-such-order").await.outcome(), "NOT_FOUND");

    assert_stock(&shop, &sale, [5, 0, 0]).await;
}

#[tokio::test]
async fn a_hold_can_be_confirmed_after_its_range_ends() {
    let mut shop = Shop::open().await;
    let sale = Sale::of(5).hold_seconds(3 * 3600).set_up(&shop).await;
    let order = shop.shopper("ann").buy(&sale.good, 1).await.accepted().id();

    shop.travel_to(at(TODAY, "13:00:00")).await;

    assert_eq!(shop.service().confirm(&order).await.accepted()["status"], "CONFIRMED");
}

#[tokio::test]
async fn a_late_payment_confirms_the_order_while_stock_and_limit_allow() {
    let (mut shop, sale, order) = ann_holds_one_of(5).await;
    let_expire(&mut shop, &order, "11:00:00").await;

    assert_eq!(shop.service().confirm(&order).await.accepted()["status"], "CONFIRMED");

    assert_stock(&shop, &sale, [4, 0, 1]).await;
    assert_eq!(shop.shopper("ann").buy(&sale.good, 1).await.outcome(), "LIMIT_REACHED");
}

#[tokio::test]
async fn a_late_payment_for_a_sold_out_good_is_refused_for_good() {
    let (mut shop, sale, order) = ann_holds_one_of(1).await;
    let_expire(&mut shop, &order, "11:00:00").await;
    sleep_ms(GRACE_MILLISECONDS).await;
    let bobs = shop.shopper("bob").buy(&sale.good, 1).await.accepted().id();

    assert_eq!(shop.service().confirm(&order).await.outcome(), "ORDER_EXPIRED");

    shop.service().cancel(&bobs).await.accepted();
    shop.restart().await;
    assert_stock(&shop, &sale, [1, 0, 0]).await;
    assert_eq!(shop.service().confirm(&order).await.outcome(), "ORDER_EXPIRED");
    assert_eq!(shop.service().order_status(&order).await, "EXPIRED");
}

#[tokio::test]
async fn a_late_payment_never_takes_a_shopper_over_the_limit() {
    let (mut shop, sale, order) = ann_holds_one_of(5).await;
    let_expire(&mut shop, &order, "11:00:00").await;
    shop.shopper("ann").buy(&sale.good, 1).await.accepted();

    assert_eq!(shop.service().confirm(&order).await.outcome(), "ORDER_EXPIRED");

    assert_stock(&shop, &sale, [4, 1, 0]).await;
}

#[tokio::test]
async fn a_late_payment_after_the_range_has_ended_is_refused() {
    let (mut shop, sale, order) = ann_holds_one_of(5).await;
    shop.travel_to(at(TODAY, "12:00:00")).await;

    assert_eq!(shop.service().confirm(&order).await.outcome(), "ORDER_EXPIRED");

    assert_stock(&shop, &sale, [5, 0, 0]).await;
}

#[tokio::test]
async fn a_payment_for_a_cancelled_order_is_refused() {
    let (shop, _, order) = ann_holds_one_of(5).await;
    shop.shopper("ann").cancel(&order).await.accepted();

    assert_eq!(shop.service().confirm(&order).await.outcome(), "ORDER_EXPIRED");

    assert_eq!(shop.service().order_status(&order).await, "CANCELLED");
}

#[tokio::test]
async fn a_shopper_cannot_keep_units_from_others_by_holding_them_again_and_again() {
    let shop = Shop::open_with(&[("DOORBUSTER_MAX_LAPSED_HOLDS", "2")]).await;
    let sale = Sale::of(5).set_up(&shop).await;
    let ann = shop.shopper("ann");

    for _ in 0..2 {
        ann.cancel(&ann.buy(&sale.good, 1).await.accepted().id()).await.accepted();
    }

    assert_eq!(ann.buy(&sale.good, 1).await.outcome(), "LIMIT_REACHED");
    assert_eq!(shop.shopper("bob").buy(&sale.good, 1).await.outcome(), "OK");
}

#[tokio::test]
async fn cancellations_by_the_service_do_not_count_against_the_shopper() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).set_up(&shop).await;
    let ann = shop.shopper("ann");
    let get_message = |payload: Value| payload["userErrors"][0]["message"].text().to_owned();

    for _ in 0..5 {
        shop.service().cancel(&ann.buy(&sale.good, 1).await.accepted().id()).await.accepted();
    }
    for _ in 0..5 {
        let order = ann.buy(&sale.good, 1).await.accepted().id();
        assert!(get_message(ann.buy(&sale.good, 1).await).starts_with("The limit per shopper is 1,"));
        ann.cancel(&order).await.accepted();
    }

    let rejected = ann.buy(&sale.good, 1).await;
    assert_eq!(rejected.outcome(), "LIMIT_REACHED");
    assert!(get_message(rejected).contains("cancelled, or let expire, 5 holds"));
}

#[tokio::test]
async fn a_second_payment_is_rejected_with_one_event_and_the_first_stays_idempotent() {
    let (shop, _, order) = ann_holds_one_of(5).await;
    let service = shop.service();
    let confirmed = service.confirm_payment(&order, "pay_A").await.accepted();

    for _ in 0..2 {
        assert_eq!(service.confirm_payment(&order, "pay_B").await.problems(), ["ALREADY_PAID id"]);
    }
    assert_eq!(service.confirm_payment(&order, "pay_A").await.accepted(), confirmed);
    service.refund(&order, true).await.accepted();
    assert_eq!(service.confirm_payment(&order, "pay_C").await.outcome(), "ALREADY_PAID");

    let refunded = service.confirm_payment(&order, "pay_A").await.accepted();
    assert_eq!(refunded, json!({ "status": "REFUNDED", "paymentReference": "pay_A" }));
    let events = shop.await_events("payment.rejected", 2).await;
    let references: Vec<_> =
        events.iter().map(|event| [event["orderId"].text(), event["paymentReference"].text()]).collect();
    assert_eq!(references, [[&order, "pay_B"], [&order, "pay_C"]]);
}

#[tokio::test]
async fn a_partial_refund_applies_once_per_key_and_returns_its_units_and_allowance() {
    let shop = Shop::open().await;
    let sale = Sale::of(9).limit(4).set_up(&shop).await;
    let (ann, service) = (shop.shopper("ann"), shop.service());
    let order = ann.buy(&sale.good, 4).await.accepted().id();
    service.confirm(&order).await.accepted();

    for _ in 0..2 {
        let refunded = service.refund_units(&order, 1, true, Some("first")).await.accepted();
        assert_eq!(refunded, json!({ "status": "CONFIRMED", "refundedQuantity": 1 }));
    }
    service.refund_units(&order, 1, false, Some("second")).await.accepted();

    for (quantity, key, expected) in [
        (2, Some("first"), "IDEMPOTENCY_CONFLICT idempotencyKey"),
        (3, Some("third"), "INVALID quantity"),
        (0, Some("third"), "INVALID quantity"),
        (1, None, "INVALID idempotencyKey"),
    ] {
        assert_eq!(service.refund_units(&order, quantity, true, key).await.problems(), [expected]);
    }
    assert_stock(&shop, &sale, [6, 0, 3]).await;
    let report =
        shop.operator().query("report", &[("activityId", "ID!", json!(sale.activity))], "unitsSold revenue").await;
    assert_eq!(report, json!({ "unitsSold": 2, "revenue": "19.80" }));
    assert_eq!(ann.buy(&sale.good, 2).await.outcome(), "LIMIT_REACHED");
    ann.buy(&sale.good, 1).await.accepted();

    assert_eq!(service.refund(&order, true).await.accepted()["status"], "REFUNDED");
    assert_eq!(shop.await_events("order.refunded", 1).await[0]["refundQuantity"], 2);
    let partial = shop.events_of("order.partially_refunded").await;
    assert_eq!(partial.iter().map(|event| &event["restocked"]).collect::<Vec<_>>(), [true, false]);
    shop.assert_counters_agree();
}
