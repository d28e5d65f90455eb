//! `rangeReschedule` and `rangeAdd`.

use super::{get_window, release_channel};
use crate::support::*;

/// Returns the action and the detail of each of a range's audit entries, the oldest first.
async fn list_audit_entries(shop: &Shop, range: &str) -> Vec<Value> {
    let filter = [("subjectType", "String", json!("range")), ("subjectId", "ID", json!(range))];
    let trail = shop.operator().query("auditTrail", &filter, "nodes { action detail }").await;
    trail.items().iter().rev().cloned().collect()
}

#[tokio::test]
async fn ending_a_range_stops_orders_on_every_node_and_keeps_its_holds() {
    let mut shop = Shop::open().await;
    let other_node = shop.add_node().await;
    let sale = Sale::of(100).set_up(&shop).await;
    let (operator, visitor) = (shop.operator(), shop.visitor().via(&other_node));
    let buy_as = async |name: &str| shop.shopper(name).via(&other_node).buy(&sale.good, 1).await;
    // Enough batches for the other node to decide orders from its cache.
    let mut last_order = Value::Null;
    for index in 0..8 {
        last_order = buy_as(&format!("early-{index}")).await.accepted();
    }
    assert_eq!(visitor.price_of("sku-0-0").await, SALE_PRICE);

    let ended = operator.reschedule_range(&sale.range, json!({ "endNow": true })).await.accepted();

    assert_eq!(buy_as("late").await.outcome(), "ENDED");
    assert_eq!(visitor.read("promotionGood", &sale.good, "status").await["status"], "ENDED");
    assert!(visitor.price_of("sku-0-0").await.starts_with(LIST_PRICE));
    assert!(last_order["createdAt"].instant() < ended["endsAt"].instant());
    shop.service().confirm(&last_order.id()).await.accepted();
    assert_eq!(operator.reschedule_range(&sale.range, json!({ "endNow": true })).await.accepted(), ended);
    let reopened = operator.reschedule_range(&sale.range, json!({ "endsAt": get_time(0, "13:00") })).await;
    assert_eq!(reopened.problems(), ["ENDED id"]);

    shop.await_events("promotion_good.ended", 1).await;
    wait_until([LIST_PRICE, SALE_PRICE, LIST_PRICE], async || shop.announced_prices("sku-0-0").await).await;
    let events = shop.events_of("range.rescheduled").await;
    let [event] = &events[..] else { panic!("{events:?}") };
    assert_eq!(get_window(event), get_window(&ended));
    assert_eq!((event["rangeId"].text(), event["previousEndsAt"].instant()), (&*sale.range, get_time(0, "12:00")));
    shop.assert_counters_agree();
}

#[tokio::test]
async fn an_extension_grows_the_activity_unless_the_channel_is_taken() {
    let mut shop = Shop::open().await;
    let sale = Sale::of(5).set_up(&shop).await;
    let operator = shop.operator();
    let next =
        with(build_channel_input("Next", get_time(1, "02:00"), get_time(1, "04:00")), json!({ "channel": "default" }));
    operator.draft_activity(next).await.accepted();
    let extend = async |time| operator.reschedule_range(&sale.range, json!({ "endsAt": get_time(1, time) })).await;

    assert_eq!(extend("02:01").await.problems(), ["DAY_TAKEN endsAt"]);
    let extended = extend("02:00").await.accepted();
    assert_eq!(extend("02:00").await.accepted(), extended);

    assert_eq!(extended["activity"]["endsAt"].instant(), get_time(1, "02:00"));
    let detail = json!({
        "old": { "endsAt": get_time(0, "12:00"), "activityEndsAt": get_time(1, "00:00") },
        "new": { "endsAt": get_time(1, "02:00"), "activityEndsAt": get_time(1, "02:00") },
    });
    assert_eq!(
        list_audit_entries(&shop, &sale.range).await,
        [json!({ "action": "range.rescheduled", "detail": detail })]
    );
    shop.travel_to(get_time(1, "01:00")).await;
    shop.shopper("ann").buy(&sale.good, 1).await.accepted();
    assert_eq!(shop.visitor().board(None).await.id(), sale.activity);
    assert_eq!(shop.visitor().price_of("sku-0-0").await, SALE_PRICE);
    assert!(shop.events_of("promotion_good.ended").await.is_empty());
    shop.travel_to(get_time(1, "02:00")).await;
    shop.await_events("promotion_good.ended", 1).await;
}

#[tokio::test]
async fn a_range_that_has_not_started_moves_with_its_goods_and_an_invalid_change_is_rejected() {
    let mut shop = Shop::open().await;
    let sale = Sale::of(5).hours(14, 16).set_up(&shop).await;
    let (operator, ann) = (shop.operator(), shop.shopper("ann"));
    let running = operator.add_range(&sale.activity, json!({ "hour": 10 })).await.accepted().id();
    operator.add_range(&sale.activity, json!({ "hour": 15 })).await.accepted();
    let hidden = with(
        build_channel_input("hidden", get_time(0, "12:00"), get_time(0, "18:00")),
        json!({
            "revealAt": get_time(0, "14:00"), "ranges": [{ "startsAt": get_time(0, "14:00") }],
        }),
    );
    let hidden = operator.announce_activity(hidden).await.accepted()["ranges"][0].id();
    let before = operator.activity(&sale.activity).await;

    for (range, change, expected) in [
        (&*sale.range, json!({}), "INVALID endNow"),
        (&sale.range, json!({ "endNow": true }), "NOT_STARTED endNow"),
        (&sale.range, json!({ "startsAt": at(TODAY, "14:10:10") }), "INVALID startsAt"),
        (&sale.range, json!({ "startsAt": get_time(0, "10:28") }), "INVALID startsAt"),
        (&sale.range, json!({ "startsAt": get_time(0, "15:00") }), "INVALID startsAt"),
        (&sale.range, json!({ "startsAt": get_time(0, "16:00") }), "INVALID endsAt"),
        (&sale.range, json!({ "endsAt": get_time(90, "00:01") }), "INVALID endsAt"),
        (&running, json!({ "startsAt": get_time(0, "11:00") }), "ACTIVITY_STARTED startsAt"),
        (&running, json!({ "endsAt": get_time(0, "10:15") }), "INVALID endsAt"),
        (&running, json!({ "endsAt": get_time(0, "12:00"), "endNow": true }), "INVALID endNow"),
        (&hidden, json!({ "startsAt": get_time(0, "13:00") }), "INVALID startsAt"),
        ("999", json!({ "endNow": true }), "NOT_FOUND id"),
    ] {
        assert_eq!(operator.reschedule_range(range, change.clone()).await.problems(), [expected], "{change}");
    }
    assert_eq!(operator.activity(&sale.activity).await, before);

    let change = json!({ "startsAt": get_time(0, "11:10"), "endsAt": get_time(0, "11:30") });
    operator.reschedule_range(&sale.range, change.clone()).await.accepted();
    assert_eq!(get_window(&ann.good(&sale.good).await["range"]), get_window(&change));
    assert_eq!(ann.buy(&sale.good, 1).await.outcome(), "NOT_STARTED");
    shop.travel_to(get_time(0, "11:10")).await;
    ann.buy(&sale.good, 1).await.accepted();
    shop.await_events("promotion_good.started", 1).await;
}

#[tokio::test]
async fn a_range_that_is_added_to_a_running_activity_sells_at_once() {
    let mut shop = Shop::open().await;
    let other_node = shop.add_node().await;
    shop.fill_catalogue().await;
    let (activity, _) = release_channel(&shop, "web", get_time(0, "10:00"), get_time(0, "12:00")).await;
    let (operator, ann) = (shop.operator(), shop.shopper("ann").via(&other_node));
    assert_eq!(ann.activity(&activity).await["ranges"].items().len(), 1);
    for (input, expected) in [
        (json!({ "name": "main", "startsAt": get_time(0, "11:00") }), "INVALID input.name"),
        (json!({ "hour": 11 }), "INVALID input.hour"),
        (json!({ "startsAt": get_time(0, "09:59") }), "INVALID input.startsAt"),
        (build_range_input("Past", get_time(0, "10:00"), get_time(0, "10:20")), "INVALID input.endsAt"),
    ] {
        assert_eq!(operator.add_range(&activity, input.clone()).await.problems(), [expected], "{input}");
    }

    let input = build_range_input("Surprise", get_time(0, "10:30"), get_time(0, "13:00"));
    let added = operator.add_range(&activity, input.clone()).await.accepted();

    assert_eq!(ann.activity(&activity).await["ranges"][1].id(), added.id());
    assert_eq!(ann.read("range", &added.id(), "name").await["name"], "Surprise");
    assert_eq!(added["activity"]["endsAt"].instant(), get_time(0, "13:00"));
    let goods = shop.put_on_sale(&activity, json!([build_offer("lamp", &added.id())])).await;
    ann.buy(&goods[0], 1).await.accepted();
    shop.await_events("promotion_good.started", 1).await;
    let expected = with(input, json!({ "rangeId": added.id(), "activityId": activity }));
    let entry = json!({ "action": "range.added", "detail": { "old": null, "new": expected } });
    assert_eq!(list_audit_entries(&shop, &added.id()).await, [entry]);
    assert_eq!(shop.events_of("range.added").await, [expected]);

    shop.travel_to(get_time(0, "13:00")).await;
    let late =
        operator.add_range(&activity, build_range_input("Late", get_time(0, "13:00"), get_time(0, "14:00"))).await;
    assert_eq!(late.problems(), ["ENDED activityId"]);
}
