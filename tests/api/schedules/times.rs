//! Activities and ranges that are given as instants.

use chrono::TimeDelta;

use super::get_window;
use crate::support::*;

/// 72 hours from 20:00 today, with a range for all of it, a deal of 20 minutes, and one across midnight.
fn build_weekend_input() -> Value {
    let ranges = json!([
        { "name": "Weekend", "startsAt": get_time(0, "20:00") },
        build_range_input("Deal", get_time(1, "10:30"), get_time(1, "10:50")),
        { "startsAt": get_time(1, "23:00"), "endsAt": get_time(2, "01:15") },
    ]);
    json!({ "name": "Weekend", "startsAt": get_time(0, "20:00"), "endsAt": get_time(3, "20:00"), "ranges": ranges })
}

#[tokio::test]
async fn a_sale_of_three_days_sells_each_range_between_its_instants() {
    let mut shop = Shop::open().await;
    shop.fill_catalogue().await;
    let (operator, ann) = (shop.operator(), shop.shopper("ann"));
    let activity = operator.announce_activity(build_weekend_input()).await.accepted();
    let ranges = activity["ranges"].ids();
    let offers = json!([
        build_offer("toaster", &ranges[0]),
        build_offer("lamp", &ranges[1]),
        with(application_input("voucher"), json!({ "hour": 23 })),
    ]);
    let goods = shop.put_on_sale(&activity.id(), offers).await;
    assert_eq!(
        ann.read("activity", &activity.id(), "day channel rangeCount ranges { name hour endHour }").await,
        json!({ "day": TODAY, "channel": "default", "rangeCount": 3, "ranges": [
            { "name": "Weekend", "hour": 20, "endHour": 20 },
            { "name": "Deal", "hour": 10, "endHour": 11 },
            { "name": null, "hour": 23, "endHour": 2 },
        ] })
    );

    for (time, expected) in [
        (get_time(1, "10:30"), ["OK", "OK", "NOT_STARTED"]),
        (get_time(1, "10:50"), ["OK", "ENDED", "NOT_STARTED"]),
        (get_time(2, "00:30"), ["OK", "ENDED", "OK"]),
    ] {
        shop.travel_to(time).await;
        let shopper = shop.shopper(&time.to_string());
        for (good, expected) in goods.iter().zip(expected) {
            assert_eq!(shopper.buy(good, 1).await.outcome(), expected, "good {good} at {time}");
        }
        assert_eq!(ann.board(None).await.id(), activity.id());
    }

    let ended = shop.await_events("promotion_good.ended", 1).await;
    assert_eq!(ended[0]["promotionGoodId"], goods[1]);
    assert_eq!(ann.board(Some("2031-11-14")).await.id(), activity.id());
    assert_eq!(ann.board(Some("2031-11-15")).await, Value::Null);
    for (from, expected_count) in [("2031-11-14", 1), ("2031-11-15", 0)] {
        let listed = ann.query("activities", &[("from", "Date", json!(from))], "nodes { id }").await;
        assert_eq!(listed.items().len(), expected_count, "from {from}");
    }
    shop.assert_counters_agree();
}

#[tokio::test]
async fn a_quote_counts_an_order_from_the_first_week_of_a_long_activity() {
    let mut shop = Shop::open().await;
    shop.fill_catalogue().await;
    let (activity, range) = super::release_channel(&shop, "long", get_time(0, "10:00"), get_time(90, "10:00")).await;
    let goods = shop.put_on_sale(&activity, json!([build_offer("lamp", &range)])).await;
    let order = shop.shopper("ann").buy(&goods[0], 1).await.accepted().id();
    shop.service().confirm(&order).await.accepted();

    shop.travel_to(get_time(60, "12:00")).await;

    assert_eq!(shop.shopper("ann").price_of("lamp").await, format!("{LIST_PRICE} LIMIT_REACHED"));
    assert_eq!(shop.shopper("bob").price_of("lamp").await, SALE_PRICE);
}

#[tokio::test]
async fn each_invalid_time_names_its_field_and_nothing_is_stored() {
    let shop = Shop::open().await;
    let (operator, start) = (shop.operator(), get_time(1, "10:00"));
    let with_ranges = |ranges: Value| json!({ "ranges": ranges });
    let cases = [
        (json!({ "day": TOMORROW }), "INVALID input.day"),
        (json!({ "startsAt": null }), "INVALID input.startsAt"),
        (json!({ "endsAt": null }), "INVALID input.endsAt"),
        (json!({ "startsAt": at(TODAY, "20:00:30") }), "INVALID input.startsAt"),
        (json!({ "endsAt": get_time(0, "20:00") }), "INVALID input.endsAt"),
        (json!({ "endsAt": get_time(90, "20:01") }), "INVALID input.endsAt"),
        (json!({ "startsAt": get_time(0, "08:00"), "endsAt": get_time(0, "10:30") }), "INVALID input.endsAt"),
        (json!({ "channel": " " }), "INVALID input.channel"),
        (json!({ "applyDeadline": get_time(0, "20:00") }), "INVALID input.applyDeadline"),
        (json!({ "revealAt": get_time(0, "20:01") }), "INVALID input.revealAt"),
        (with_ranges(json!([{ "name": "No start" }])), "INVALID input.ranges.0.startsAt"),
        (with_ranges(json!([{ "hour": 21 }])), "INVALID input.ranges.0.hour"),
        (with_ranges(json!([{ "startsAt": start, "endHour": 21 }])), "INVALID input.ranges.0.endHour"),
        (with_ranges(json!([{ "startsAt": get_time(0, "19:59") }])), "INVALID input.ranges.0.startsAt"),
        (with_ranges(json!([{ "startsAt": start + TimeDelta::seconds(1) }])), "INVALID input.ranges.0.startsAt"),
        (with_ranges(json!([{ "startsAt": start, "endsAt": start }])), "INVALID input.ranges.0.endsAt"),
        (with_ranges(json!([{ "startsAt": start, "endsAt": get_time(3, "20:01") }])), "INVALID input.ranges.0.endsAt"),
        (with_ranges(json!([{ "startsAt": start }, { "startsAt": start }])), "INVALID input.ranges.1.startsAt"),
        (with_ranges(json!([{ "startsAt": start, "name": "a\u{0}" }])), "INVALID input.ranges.0.name"),
        (
            with_ranges(json!([{ "startsAt": start, "name": "A" }, { "startsAt": start, "name": " a" }])),
            "INVALID input.ranges.1.name",
        ),
        (with_ranges(json!([{ "startsAt": start, "id": "1" }])), "NOT_FOUND input.ranges.0.id"),
    ];

    for (changes, expected) in cases {
        let payload = operator.draft_activity(with(build_weekend_input(), changes.clone())).await;
        assert_eq!(payload.problems(), [expected], "{changes}");
    }
    assert_eq!(operator.activities(None).await["nodes"], json!([]));

    shop.fill_catalogue().await;
    let mut input = build_weekend_input();
    input["ranges"][1] = json!({ "startsAt": get_time(2, "20:00") });
    let activity = operator.draft_activity(input).await.accepted();
    for (selector, field) in [
        (json!({ "hour": null }), "rangeId"),
        (json!({ "hour": null, "rangeId": "999" }), "rangeId"),
        (json!({ "hour": 23, "rangeId": activity["ranges"][0].id() }), "rangeId"),
        (json!({ "hour": 20 }), "hour"),
    ] {
        let payload = operator.apply(&activity.id(), json!([with(application_input("lamp"), selector.clone())])).await;
        assert_eq!(payload.problems(), [format!("INVALID input.0.{field}")], "{selector}");
    }
}

#[tokio::test]
async fn an_update_keeps_a_range_by_its_id_name_or_start() {
    let shop = Shop::open().await;
    let operator = shop.operator();
    let before = operator.announce_activity(build_weekend_input()).await.accepted();
    let ids = before["ranges"].ids();
    let ranges = json!([
        { "id": ids[0], "name": "Renamed", "startsAt": get_time(0, "21:00") },
        { "name": "New", "startsAt": get_time(1, "10:30") },
        build_range_input("Deal", get_time(1, "11:30"), get_time(1, "11:50")),
        { "name": "Night", "startsAt": get_time(1, "23:00") },
    ]);

    let after = operator.update_activity(&before.id(), with(build_weekend_input(), json!({ "ranges": ranges }))).await;

    let after = after.accepted();
    let new_ids = after["ranges"].ids();
    assert_eq!([0, 2, 3].map(|index| new_ids[index].clone()), ids[..]);
    assert!(!ids.contains(&new_ids[1]));
    assert_eq!(get_window(&after["ranges"][2]), [get_time(1, "11:30"), get_time(1, "11:50")]);
}

#[tokio::test]
async fn a_long_list_of_ranges_starts_at_the_current_one_and_first_counts_toward_the_query_cost() {
    let shop = Shop::open().await;
    let get_start = |index: i64| get_time(0, "00:10") + TimeDelta::minutes(20 * index);
    let ranges: Value =
        (0..216).map(|index| build_range_input(&index.to_string(), get_start(index), get_start(index + 1))).collect();
    let input = json!({ "name": "Deals", "startsAt": get_start(0), "endsAt": get_start(216), "ranges": ranges });
    shop.operator().announce_activity(input).await.accepted();
    let visitor = shop.visitor();

    let query = "{ board { rangeCount ranges { name } all: ranges(first: 1000) { name } } }";
    let board = visitor.execute_query(query, json!({})).await;

    assert_eq!([board["ranges"].items().len(), board["all"].items().len()], [24, 216]);
    assert_eq!((board["rangeCount"].number(), board["ranges"][0]["name"].text()), (216, "31"));
    let nested = "query($first: Int) { board { ranges(first: $first) { activity { ranges(first: 1000) { id } } } } }";
    assert!(visitor.send(nested, json!({ "first": 1000 })).await.message().contains("too complex"));
    assert_eq!(visitor.send(nested, json!({ "first": 1 })).await.code(), "OK");
    assert_eq!(visitor.send("{ board { ranges(first: 1001) { id } } }", json!({})).await.code(), "BAD_REQUEST");
}
