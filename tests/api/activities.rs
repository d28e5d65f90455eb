//! Activities and their ranges.

use futures_util::future::join_all;

use crate::support::*;

const LATER: &str = "2031-11-20";

fn tomorrow_with(changes: Value) -> Value {
    with(activity_input(TOMORROW), changes)
}

#[tokio::test]
async fn a_new_activity_is_a_draft_with_ranges_in_the_shops_time_zone() {
    let shop = Shop::open().await;
    let ranges = json!([{ "hour": 14 }, { "hour": 0, "endHour": 2 }]);
    let input = tomorrow_with(json!({ "name": "  Singles' Day ", "rules": "One each.", "ranges": ranges }));

    let activity = shop.operator().draft_activity(input).await.accepted();

    assert_eq!(activity["name"], "Singles' Day");
    assert_eq!(activity["rules"], "One each.");
    assert_eq!(activity["day"], TOMORROW);
    assert_eq!(activity["status"], "EDITING");
    assert_eq!(activity["holdSeconds"], 900);
    let [night, afternoon] = activity["ranges"].items() else { panic!("{activity}") };
    assert_eq!(night["startsAt"].instant(), at(TOMORROW, "00:00:00"));
    assert_eq!(night["endsAt"].instant(), at(TOMORROW, "02:00:00"));
    assert_eq!(afternoon["startsAt"].instant(), at(TOMORROW, "14:00:00"));
    assert_eq!(afternoon["endsAt"].instant(), at("2031-11-13", "00:00:00"));
    assert_eq!(shop.operator().activity(&activity.id()).await, activity);
}

#[tokio::test]
async fn each_bad_field_is_named_and_nothing_is_stored() {
    let shop = Shop::open().await;
    let cases = [
        (json!({ "name": "   " }), "name"),
        (json!({ "name": "茶".repeat(51) }), "name"),
        (json!({ "name": "a\u{0}b" }), "name"),
        (json!({ "rules": "茶".repeat(1001) }), "rules"),
        (json!({ "rules": "a\u{0}b" }), "rules"),
        (json!({ "day": YESTERDAY }), "day"),
        (json!({ "applyDeadline": at(TOMORROW, "00:00:00") }), "applyDeadline"),
        (json!({ "holdSeconds": 0 }), "holdSeconds"),
        (json!({ "holdSeconds": 86_401 }), "holdSeconds"),
        (json!({ "ranges": [] }), "ranges"),
        (json!({ "ranges": [{ "hour": -1 }] }), "ranges.0.hour"),
        (json!({ "ranges": [{ "hour": 24 }] }), "ranges.0.hour"),
        (json!({ "ranges": [{ "hour": 9 }, { "hour": 9 }] }), "ranges.1.hour"),
        (json!({ "ranges": [{ "hour": 9, "endHour": 9 }] }), "ranges.0.endHour"),
        (json!({ "ranges": [{ "hour": 9, "endHour": 25 }] }), "ranges.0.endHour"),
    ];

    for (changes, field) in cases {
        let response = shop.operator().draft_activity(tomorrow_with(changes.clone())).await;
        assert_eq!(response.problems(), [format!("INVALID input.{field}")], "{changes}");
    }

    assert_eq!(shop.operator().activities(None).await["nodes"], json!([]));
}

#[tokio::test]
async fn values_at_their_limits_are_accepted_and_lengths_count_characters() {
    let shop = Shop::open().await;
    let input = tomorrow_with(json!({
        "name": "茶".repeat(50),
        "rules": "茶".repeat(1000),
        "holdSeconds": 86_400,
        "applyDeadline": at(TODAY, "23:59:59"),
        "ranges": (0..24).map(|hour| json!({ "hour": hour, "endHour": hour + 1 })).collect::<Value>(),
    }));

    let activity = shop.operator().draft_activity(input).await.accepted();

    assert_eq!(activity["ranges"].items().len(), 24);
    assert_eq!(activity["applyDeadline"].instant(), at(TODAY, "23:59:59"));
}

#[tokio::test]
async fn a_name_and_a_day_are_taken_even_by_a_draft_until_it_is_deleted() {
    let shop = Shop::open().await;
    let operator = shop.operator();
    let named = |name: &str, day| with(activity_input(day), json!({ "name": name }));
    let first = operator.draft_activity(named("Big sale", TOMORROW)).await.accepted().id();
    let other = operator.draft_activity(named("Other", "2031-12-12")).await.accepted().id();

    for (input, problem) in
        [(named(" Big sale ", LATER), "NAME_TAKEN input.name"), (named("New", TOMORROW), "DAY_TAKEN input.day")]
    {
        assert_eq!(operator.draft_activity(input.clone()).await.problems(), [problem]);
        assert_eq!(operator.update_activity(&other, input).await.problems(), [problem]);
    }

    operator.delete_activity(&first).await.accepted();
    assert_eq!(operator.activity(&first).await, Value::Null);
    assert_eq!(operator.release_activity(&first).await.outcome(), "NOT_FOUND");
    operator.draft_activity(named("Big sale", TOMORROW)).await.accepted();
}

#[tokio::test]
async fn of_activities_created_at_once_for_one_day_only_one_exists() {
    let shop = Shop::open().await;
    let operator = shop.operator();

    let rivals = (0..10).map(|n| operator.draft_activity(tomorrow_with(json!({ "name": format!("Sale {n}") }))));

    assert_eq!(count_outcomes(&join_all(rivals).await), counts([("OK", 1), ("DAY_TAKEN", 9)]));
}

#[tokio::test]
async fn today_is_the_day_in_the_shops_time_zone() {
    let mut shop = Shop::prepare().await;
    // In UTC it is still the day before.
    shop.set_clock(at(TOMORROW, "00:30:00"));
    shop.add_node().await;

    assert_eq!(shop.operator().announce_activity(activity_input(TODAY)).await.outcome(), "INVALID");
    let activity = shop.operator().announce_activity(activity_input(TOMORROW)).await.accepted();

    assert_eq!(shop.visitor().board(None).await.id(), activity.id());
}

async fn range_starts(shop: &Shop, day: &str, hours: &[u32]) -> Vec<chrono::DateTime<chrono::Utc>> {
    let ranges: Value = hours.iter().map(|hour| json!({ "hour": hour })).collect();
    let activity =
        shop.operator().draft_activity(with(activity_input(day), json!({ "ranges": ranges }))).await.accepted();
    activity["ranges"].items().iter().map(|range| range["startsAt"].instant()).collect()
}

#[tokio::test]
async fn a_skipped_hour_starts_at_the_next_instant_and_a_repeated_one_the_first_time() {
    let shop = Shop::open_with(&[("DOORBUSTER_TIME_ZONE", "America/New_York")]).await;

    let spring = range_starts(&shop, "2032-03-14", &[1, 2, 4]).await;
    let autumn = range_starts(&shop, "2032-11-07", &[1, 2]).await;

    assert_eq!(
        spring,
        ["2032-03-14T01:00:00-05:00", "2032-03-14T03:00:00-04:00", "2032-03-14T04:00:00-04:00"].map(instant)
    );
    assert_eq!(autumn, ["2032-11-07T01:00:00-04:00", "2032-11-07T02:00:00-05:00"].map(instant));
}

#[tokio::test]
async fn a_range_inside_a_skipped_hour_is_invalid() {
    let shop = Shop::open_with(&[("DOORBUSTER_TIME_ZONE", "America/New_York")]).await;
    let ranges = json!({ "ranges": [{ "hour": 1, "endHour": 2 }, { "hour": 2, "endHour": 3 }] });
    let input = |day| with(activity_input(day), ranges.clone());
    let other_day = shop.operator().draft_activity(input("2032-03-15")).await.accepted().id();

    let created = shop.operator().draft_activity(input("2032-03-14")).await;
    let moved = shop.operator().update_activity(&other_day, input("2032-03-14")).await;

    assert_eq!([created.problems(), moved.problems()], [["INVALID input.ranges.1.hour"]; 2]);
}

#[tokio::test]
async fn clock_changes_at_midnight_and_by_half_an_hour_follow_the_same_rule() {
    let havana = Shop::open_with(&[("DOORBUSTER_TIME_ZONE", "America/Havana")]).await;
    let lord_howe = Shop::open_with(&[("DOORBUSTER_TIME_ZONE", "Australia/Lord_Howe")]).await;

    assert_eq!(range_starts(&havana, "2032-03-14", &[0]).await, [instant("2032-03-14T01:00:00-04:00")]);
    assert_eq!(range_starts(&lord_howe, "2032-10-03", &[2]).await, [instant("2032-10-03T02:30:00+11:00")]);
}

#[tokio::test]
async fn an_activity_keeps_the_time_zone_that_it_was_made_in() {
    let mut shop = Shop::open().await;
    let before = shop.operator().announce_activity(activity_input(LATER)).await.accepted();

    shop.set("DOORBUSTER_TIME_ZONE", "Europe/London");
    shop.restart().await;

    assert_eq!(shop.visitor().activity(&before.id()).await, before);
}

#[tokio::test]
async fn a_released_activity_is_over_when_its_day_has_passed_and_a_draft_stays_a_draft() {
    let mut shop = Shop::open().await;
    let (operator, visitor) = (shop.operator(), shop.visitor());
    let draft = operator.draft_activity(activity_input(TODAY)).await.accepted().id();
    let released = operator.draft_activity(activity_input(TOMORROW)).await.accepted().id();

    assert_eq!(operator.release_activity(&released).await.accepted()["status"], "RELEASED");
    shop.travel_to(at(TOMORROW, "23:58:00")).await;
    assert_eq!(visitor.activity(&released).await["status"], "RELEASED");
    assert_eq!(operator.activities(Some("RELEASED")).await.ids(), [&*released]);

    shop.travel_to(at("2031-11-13", "00:00:00")).await;
    assert_eq!(visitor.activity(&released).await["status"], "OVER");
    assert_eq!(operator.activity(&draft).await["status"], "EDITING");
    assert_eq!(operator.activities(Some("OVER")).await.ids(), [&*released]);
    assert_eq!(operator.activities(Some("EDITING")).await.ids(), [&*draft]);
    assert_eq!(operator.activities(Some("RELEASED")).await["nodes"], json!([]));
    assert_ne!(operator.release_activity(&draft).await.outcome(), "OK");
}

#[tokio::test]
async fn a_released_activity_is_fixed_once_its_day_has_begun() {
    let mut shop = Shop::open().await;
    let operator = shop.operator();
    let id = operator.announce_activity(activity_input(TOMORROW)).await.accepted().id();
    let renamed = operator.update_activity(&id, tomorrow_with(json!({ "name": "Renamed" }))).await.accepted();

    shop.travel_to(at(TOMORROW, "00:00:00")).await;

    assert_eq!(operator.update_activity(&id, activity_input(LATER)).await.outcome(), "ACTIVITY_STARTED");
    assert_eq!(operator.delete_activity(&id).await.outcome(), "ACTIVITY_STARTED");
    assert_eq!(operator.activity(&id).await, renamed);
}

#[tokio::test]
async fn a_draft_can_be_changed_and_deleted_on_its_own_day() {
    let shop = Shop::open().await;
    let operator = shop.operator();
    let id = operator.draft_activity(activity_input(TODAY)).await.accepted().id();

    let changed = operator.update_activity(&id, with(activity_input(TODAY), json!({ "holdSeconds": 60 }))).await;

    assert_eq!(changed.accepted()["holdSeconds"], 60);
    operator.delete_activity(&id).await.accepted();
}

#[tokio::test]
async fn deleting_an_activity_takes_its_goods_off() {
    let mut shop = Shop::open().await;
    let sale = Sale::of(5).day(TOMORROW).set_up(&shop).await;
    let ann = shop.shopper("ann");
    assert_eq!(ann.buy(&sale.good, 1).await.outcome(), "NOT_STARTED");

    shop.operator().delete_activity(&sale.activity).await.accepted();

    wait_until("NOT_FOUND", async || ann.buy(&sale.good, 1).await.outcome()).await;
    shop.travel_to(at(TOMORROW, "10:30:00")).await;
    assert_eq!(ann.buy(&sale.good, 1).await.outcome(), "NOT_FOUND");
    assert_eq!(ann.good(&sale.good).await, Value::Null);
    assert_eq!(ann.board(None).await, Value::Null);
}

#[tokio::test]
async fn an_update_keeps_the_ids_of_ranges_whose_hour_stays() {
    let shop = Shop::open().await;
    let before = shop.operator().draft_activity(activity_input(TOMORROW)).await.accepted();

    let ranges = json!({ "ranges": [{ "hour": 8 }, { "hour": 10, "endHour": 11 }] });
    let after = shop.operator().update_activity(&before.id(), tomorrow_with(ranges)).await.accepted();

    let [new, kept] = after["ranges"].items() else { panic!("{after}") };
    assert_eq!(kept.id(), before["ranges"][0].id());
    assert_eq!(kept["endsAt"].instant(), at(TOMORROW, "11:00:00"));
    assert!(!before["ranges"].ids().contains(&new.id()));
}

#[tokio::test]
async fn an_update_refuses_to_drop_a_range_that_has_applications() {
    let shop = Shop::open().await;
    let activity = shop.invite_applications().await;
    shop.seller("acme").apply(&activity, json!([application_input("toaster")])).await.accepted();
    let before = shop.operator().activity(&activity).await;

    let without_ten = tomorrow_with(json!({ "name": "Renamed", "ranges": [{ "hour": 14 }] }));
    let response = shop.operator().update_activity(&activity, without_ten).await;

    assert_eq!(response.problems(), ["INVALID input.ranges"]);
    assert_eq!(shop.operator().activity(&activity).await, before);
}

#[tokio::test]
async fn goods_move_along_with_a_changed_day_and_take_the_new_hold_time() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).day(TOMORROW).set_up(&shop).await;
    let ann = shop.shopper("ann");
    assert_eq!(ann.buy(&sale.good, 1).await.outcome(), "NOT_STARTED");

    let today = with(activity_input(TODAY), json!({ "holdSeconds": 60 }));
    shop.operator().update_activity(&sale.activity, today).await.accepted();

    assert_eq!(ann.good(&sale.good).await["range"]["startsAt"].instant(), at(TODAY, "10:00:00"));
    wait_until("OK", async || ann.buy(&sale.good, 1).await.outcome()).await;
    let order = &ann.orders(json!({})).await[0];
    assert_eq!((order["expiresAt"].instant() - order["createdAt"].instant()).num_seconds(), 60);
}

#[tokio::test]
async fn the_board_is_the_released_activity_of_a_day() {
    let shop = Shop::open().await;
    let visitor = shop.visitor();
    assert_eq!(visitor.board(None).await, Value::Null);
    let today = Sale::of(5).set_up(&shop).await;
    let tomorrow = shop.operator().draft_activity(activity_input(TOMORROW)).await.accepted().id();

    let board = visitor.board(None).await;
    assert_eq!(board.id(), today.activity);
    assert_eq!(board["ranges"][0]["promotionGoods"]["nodes"], json!([{ "id": today.good, "remaining": 5 }]));
    assert_eq!(visitor.board(Some(TOMORROW)).await, Value::Null);
    assert_eq!(shop.operator().board(Some(TOMORROW)).await, Value::Null);

    shop.operator().release_activity(&tomorrow).await.accepted();
    assert_eq!(visitor.board(Some(TOMORROW)).await.id(), tomorrow);
}
