//! Which times a raffle may have, and when they may change.

use super::*;

fn build_times(opens_at: (&str, &str), closes_at: (&str, &str)) -> Value {
    json!({ "entriesOpenAt": at(opens_at.0, opens_at.1), "entriesCloseAt": at(closes_at.0, closes_at.1) })
}

#[tokio::test]
async fn a_raffles_times_are_validated_and_fixed_once_shoppers_can_rely_on_them() {
    let mut shop = Shop::open().await;
    let operator = shop.operator();
    let build_input = |opens_at, closes_at| build_activity_input(TOMORROW, build_times(opens_at, closes_at));
    let (opens_at, closes_at) = ((TODAY, "11:00:00"), (TODAY, "12:00:00"));
    let late_reveal = with(build_input(opens_at, closes_at), json!({ "revealAt": at(TODAY, "11:30:00") }));
    for (input, expected) in [
        (build_input(closes_at, opens_at), "INVALID input.ranges.0.raffle.entriesCloseAt"),
        (build_input(opens_at, (TOMORROW, STARTS_AT)), "INVALID input.ranges.0.raffle.entriesCloseAt"),
        (late_reveal, "INVALID input.ranges.0.raffle.entriesOpenAt"),
        (build_input((TODAY, "09:00:00"), (TODAY, "10:00:00")), "INVALID input.ranges"),
    ] {
        assert_eq!(operator.draft_activity(input).await.problems(), [expected]);
    }

    let draft = operator.draft_activity(build_input(opens_at, closes_at)).await.accepted();
    let (activity, range) = (draft.id(), draft["ranges"][0].id());
    assert_eq!(shop.visitor().get_raffle(&range).await, Value::Null);
    assert_eq!(operator.get_raffle(&range).await["seedHash"], Value::Null);
    operator.release_activity(&activity).await.accepted();
    shop.fill_catalogue().await;
    let good = &shop.put_on_sale(&activity, json!([with(application_input("lamp"), json!({ "hour": 14 }))])).await[0];
    let ordinary = build_activity_input(TOMORROW, Value::Null);
    operator.update_activity(&activity, ordinary.clone()).await.accepted();
    assert_eq!(shop.shopper("ann").enter_raffle(good).await.outcome(), "WRONG_STATUS");
    operator.update_activity(&activity, build_input(opens_at, closes_at)).await.accepted();
    assert_eq!(shop.shopper("ann").enter_raffle(good).await.outcome(), "NOT_STARTED");
    let seed_hash = shop.visitor().get_raffle(&range).await["seedHash"].text().to_owned();

    shop.travel_to(at(TODAY, "11:00:00")).await;
    let later_close = (TODAY, "13:00:00");
    for input in [ordinary, build_input((TODAY, "11:30:00"), closes_at)] {
        assert_eq!(operator.update_activity(&activity, input).await.outcome(), "WRONG_STATUS");
    }
    operator.update_activity(&activity, build_input(opens_at, later_close)).await.accepted();
    assert_eq!(shop.visitor().get_raffle(&range).await["seedHash"], seed_hash);

    shop.travel_to(at(TODAY, "13:00:00")).await;
    let reopened = build_input(opens_at, (TODAY, "20:00:00"));
    assert_eq!(operator.update_activity(&activity, reopened).await.outcome(), "WRONG_STATUS");
    assert_eq!(operator.delete_activity(&activity).await.problems(), ["WRONG_STATUS id"]);
    operator.update_activity(&activity, build_input(opens_at, later_close)).await.accepted();
}

#[tokio::test]
async fn added_and_copied_ranges_get_raffles_of_their_own_and_no_start_moves_before_the_close() {
    let shop = Shop::open().await;
    let (sale, operator) = (RaffleSale::set_up(&shop, 1).await, shop.operator());
    let too_early = json!({ "startsAt": at(TODAY, CLOSES_AT) });
    assert_eq!(operator.reschedule_range(&sale.range, too_early).await.problems(), ["INVALID startsAt"]);
    operator.reschedule_range(&sale.range, json!({ "startsAt": at(TODAY, "13:00:00") })).await.accepted();

    let copies = operator.copy_activity(&sale.activity, json!([{ "day": TOMORROW }]), &["release"]).await.accepted();
    let input = json!({ "hour": 20, "raffle": build_times((TODAY, "15:00:00"), (TODAY, "19:00:00")) });
    let added = operator.add_range(&sale.activity, input).await.accepted();

    let mut seed_hashes = std::collections::HashSet::new();
    for (range, expected_close) in [
        (sale.range.clone(), at(TODAY, CLOSES_AT)),
        (copies[0]["ranges"][0].id(), at(TOMORROW, CLOSES_AT)),
        (added.id(), at(TODAY, "19:00:00")),
    ] {
        let range = operator.read("range", &range, "raffle { entriesCloseAt seedHash }").await;
        assert_eq!(range["raffle"]["entriesCloseAt"].instant(), expected_close);
        assert!(seed_hashes.insert(range["raffle"]["seedHash"].text().to_owned()));
    }
}
