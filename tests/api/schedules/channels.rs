//! Channels, and a SKU that several of them offer.

use futures_util::future::join_all;

use super::release_channel;
use crate::support::*;

async fn read_board_name(client: &Client, channel: &str, day: Option<&str>) -> Value {
    let arguments = [("channel", "String!", json!(channel)), ("day", "Date", json!(day))];
    client.query("board", &arguments, "name").await["name"].clone()
}

#[tokio::test]
async fn activities_overlap_only_in_different_channels_and_each_channel_has_its_board() {
    let mut shop = Shop::open().await;
    let (operator, visitor) = (shop.operator(), shop.visitor());
    let build_input =
        |name, starts_at, ends_at| with(build_channel_input(name, starts_at, ends_at), json!({ "channel": "app" }));
    operator.announce_activity(activity_input(TODAY)).await.accepted();
    operator.draft_activity(build_channel_input("secret", get_time(0, "10:00"), get_time(0, "12:00"))).await.accepted();
    for input in [
        build_input("Night", get_time(-1, "22:00"), get_time(0, "12:00")),
        build_input("Lunch", get_time(0, "12:00"), get_time(0, "13:00")),
        build_input("Evening", get_time(0, "18:00"), get_time(0, "20:00")),
    ] {
        operator.announce_activity(input).await.accepted();
    }

    let overlapping = operator.draft_activity(build_input("Late", get_time(0, "12:59"), get_time(0, "14:00"))).await;
    assert_eq!(overlapping.problems(), ["DAY_TAKEN input.startsAt"]);
    assert!(overlapping["userErrors"][0]["message"].text().contains("\"Lunch\""), "{overlapping}");
    let whole_day = with(activity_input(TODAY), json!({ "name": "Whole day", "channel": " app " }));
    assert_eq!(operator.draft_activity(whole_day).await.problems(), ["DAY_TAKEN input.day"]);

    assert_eq!(visitor.execute_query("{ channels }", json!({})).await, json!(["app", "default"]));
    assert_eq!(operator.execute_query("{ channels }", json!({})).await, json!(["app", "default", "secret"]));
    let query = r#"query($after: String) { activities(channel: "app", first: 1, after: $after) {
        nodes { name } pageInfo { hasNextPage endCursor } } }"#;
    let listed = visitor.all_pages(query, json!({}), "").await;
    assert_eq!(listed, ["Evening", "Lunch", "Night"].map(|name| json!({ "name": name })));

    assert_eq!(visitor.board(None).await["name"], format!("Sale of {TODAY}"));
    assert_eq!(read_board_name(&visitor, "secret", None).await, Value::Null);
    assert_eq!(read_board_name(&visitor, "app", None).await, "Night");
    assert_eq!(read_board_name(&visitor, "app", Some(TODAY)).await, "Lunch");
    for (time, expected) in [("12:00", "Lunch"), ("13:00", "Evening"), ("21:00", "Evening")] {
        shop.travel_to(get_time(0, time)).await;
        assert_eq!(read_board_name(&visitor, "app", None).await, expected, "at {time}");
    }
}

#[tokio::test]
async fn a_sku_is_in_one_range_at_a_time_and_its_stock_is_shared() {
    let mut shop = Shop::open().await;
    shop.fill_catalogue().await;
    shop.update_sku("voucher", json!({ "stock": 5 })).await;
    let operator = shop.operator();
    let (web, web_range) = release_channel(&shop, "web", get_time(0, "10:00"), get_time(0, "12:00")).await;
    let (app, app_range) = release_channel(&shop, "app", get_time(0, "11:59"), get_time(0, "14:00")).await;
    let web_good = shop.put_on_sale(&web, json!([build_offer("voucher", &web_range)])).await.remove(0);
    let offers = json!([build_offer("lamp", &app_range), build_offer("voucher", &app_range)]);
    let pending = operator.apply(&app, offers).await.accepted().ids();

    let rejected = operator.approve(&pending).await;
    assert_eq!(rejected.problems(), ["DUPLICATE_SKU ids.1"]);
    assert!(
        rejected["userErrors"][0]["message"].text().contains("SKU voucher is in range \"Main\" of activity \"web\"")
    );
    operator.reschedule_range(&app_range, json!({ "startsAt": get_time(0, "12:00") })).await.accepted();
    let app_good = operator.approve(&pending).await.accepted()[1]["promotionGood"].id();

    let extended = operator.reschedule_range(&web_range, json!({ "endsAt": get_time(0, "12:01") })).await;
    let moved = operator.reschedule_range(&app_range, json!({ "startsAt": get_time(0, "11:59") })).await;
    let updated =
        operator.update_activity(&app, build_channel_input("app", get_time(0, "11:00"), get_time(0, "14:00"))).await;
    assert_eq!(
        [extended.problems(), moved.problems(), updated.problems()],
        [["DUPLICATE_SKU endsAt"], ["DUPLICATE_SKU startsAt"], ["DUPLICATE_SKU input.ranges"]]
    );

    shop.shopper("ann").buy(&web_good, 1).await.accepted();
    assert_eq!(operator.stock(&app_good).await, [0, 0, 0]);
    operator.reschedule_range(&web_range, json!({ "endNow": true })).await.accepted();
    assert_eq!(operator.stock(&app_good).await, [4, 0, 0], "the free units pass on when the first range ends");
    operator.reschedule_range(&app_range, json!({ "startsAt": get_time(0, "11:59") })).await.accepted();
    shop.travel_to(get_time(0, "11:59")).await;
    wait_until([5, 0, 0], async || operator.stock(&app_good).await).await;
    shop.shopper("ann").buy(&app_good, 1).await.accepted();
    shop.assert_counters_agree();
}

#[tokio::test]
async fn of_concurrent_approvals_and_extensions_for_one_sku_and_time_one_succeeds() {
    let shop = Shop::open().await;
    shop.fill_catalogue().await;
    let operator = shop.operator();
    let (earlier, earlier_range) = release_channel(&shop, "earlier", get_time(0, "10:00"), get_time(0, "14:00")).await;
    shop.put_on_sale(&earlier, json!([build_offer("lamp", &earlier_range)])).await;
    let mut pending = Vec::new();
    for channel in ["a", "b", "c", "d"] {
        let (activity, range) = release_channel(&shop, channel, get_time(0, "14:00"), get_time(0, "16:00")).await;
        pending.push(operator.apply(&activity, json!([build_offer("lamp", &range)])).await.accepted().ids());
    }

    let extension = operator.reschedule_range(&earlier_range, json!({ "endsAt": get_time(0, "15:00") }));
    let (mut payloads, extended) = tokio::join!(join_all(pending.iter().map(|ids| operator.approve(ids))), extension);

    payloads.push(extended);
    assert_eq!(count_outcomes(&payloads), counts([("OK", 1), ("DUPLICATE_SKU", 4)]));
}
