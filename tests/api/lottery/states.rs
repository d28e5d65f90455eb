//! A lottery's eight states.

use chrono::TimeDelta;

use super::*;

const STEPS: [&str; 7] = ["SUBMIT", "WITHDRAW", "APPROVE", "REFUSE", "CLOSE", "REOPEN", "edit"];
const NO: &str = "WRONG_STATUS";

/// A state, whether `startsAt` has passed, the way there, and where each of [`STEPS`] leads from it.
#[rustfmt::skip]
const TABLE: &[(&str, bool, &[&str], [&str; 7])] = &[
    ("EDITING", true, &[], ["SUBMITTED", NO, NO, NO, "CLOSED", NO, "EDITING"]),
    ("SUBMITTED", false, &["SUBMIT"], [NO, "WITHDRAWN", "APPROVED", "REFUSED", "CLOSED", NO, NO]),
    ("SUBMITTED", true, &["SUBMIT"], [NO, "WITHDRAWN", "RUNNING", "REFUSED", "CLOSED", NO, NO]),
    ("WITHDRAWN", true, &["SUBMIT", "WITHDRAW"], ["SUBMITTED", NO, NO, NO, "CLOSED", NO, "EDITING"]),
    ("REFUSED", true, &["SUBMIT", "REFUSE"], ["SUBMITTED", NO, NO, NO, "CLOSED", NO, "EDITING"]),
    ("APPROVED", false, &["SUBMIT", "APPROVE"], [NO, NO, NO, NO, "CLOSED", NO, NO]),
    ("RUNNING", true, &["SUBMIT", "APPROVE"], [NO, NO, NO, NO, "CLOSED", NO, NO]),
    ("CLOSED", true, &["SUBMIT", "CLOSE"], [NO; 7]),
    ("CLOSED", false, &["SUBMIT", "APPROVE", "CLOSE"], [NO, NO, NO, NO, NO, "REOPENED", NO]),
    ("CLOSED", true, &["SUBMIT", "APPROVE", "CLOSE"], [NO, NO, NO, NO, NO, "RUNNING", NO]),
    ("REOPENED", false, &["SUBMIT", "APPROVE", "CLOSE", "REOPEN"], [NO, NO, NO, NO, "CLOSED", NO, NO]),
];

fn input(started: bool) -> Value {
    let starts_at = at(TODAY, if started { "10:00:00" } else { "14:00:00" });
    with(lottery_input(&[prize("Mug", "1", 1)]), json!({ "startsAt": starts_at }))
}

async fn reach(operator: &Client, started: bool, way: &[&str]) -> String {
    let lottery = operator.create_lottery(input(started)).await.accepted().id();
    for action in way {
        operator.transition(&lottery, action).await.accepted();
    }
    lottery
}

/// The status after the step, or the code that refuses it.
async fn take(operator: &Client, lottery: &str, step: &str) -> String {
    let payload = match step {
        "edit" => {
            let arguments = [id(lottery), ("input", "LotteryInput!", input(true))];
            operator.mutate("lotteryUpdate", &arguments, "lottery { status }").await
        }
        action => operator.transition(lottery, action).await,
    };
    payload["lottery"]["status"].as_str().map_or_else(|| payload.outcome(), String::from)
}

#[tokio::test]
async fn every_pair_of_state_and_action_goes_by_the_table() {
    let shop = Shop::open().await;
    let operator = shop.operator();

    for &(state, started, way, outcomes) in TABLE {
        for (step, expected) in STEPS.into_iter().zip(outcomes) {
            let lottery = reach(&operator, started, way).await;
            assert_eq!(operator.get_lottery(&lottery).await["status"], state);

            assert_eq!(take(&operator, &lottery, step).await, expected, "{step} from {state} after {way:?}");

            assert_eq!(operator.get_lottery(&lottery).await["status"], if expected == NO { state } else { expected });
        }
    }
}

#[tokio::test]
async fn only_a_running_lottery_takes_draws_and_only_an_approved_one_is_public() {
    let shop = Shop::open().await;

    for &(state, started, way, _) in TABLE {
        let lottery = reach(&shop.operator(), started, way).await;

        let expected = match state {
            "RUNNING" => "OK",
            "CLOSED" => "ENDED",
            _ => "NOT_STARTED",
        };
        assert_eq!(shop.shopper("ann").draw(&lottery).await.outcome(), expected, "{state}");
        assert_eq!(shop.visitor().get_lottery(&lottery).await["seedHash"].is_string(), way.contains(&"APPROVE"));
        let list = async |client: Client| {
            client.query("lotteries", &[("status", "LotteryStatus", json!(state))], "nodes { id }").await.ids()
        };
        assert_eq!(list(shop.operator()).await[0], lottery);
        assert_eq!(list(shop.visitor()).await.contains(&lottery), way.contains(&"APPROVE"));
    }
}

#[tokio::test]
async fn the_clock_starts_what_was_approved_and_closes_everything_for_good() {
    let mut shop = Shop::open().await;
    let operator = shop.operator();
    let mut lotteries = Vec::new();
    for &(state, started, way, _) in TABLE {
        lotteries.push((state, reach(&operator, started, way).await));
    }

    shop.travel_to(at(TODAY, "14:00:00")).await;
    for (state, lottery) in &lotteries {
        let expected = if matches!(*state, "APPROVED" | "REOPENED") { "RUNNING" } else { state };
        assert_eq!(operator.get_lottery(lottery).await["status"], expected);
    }

    shop.travel_to(at(TODAY, ENDS_AT)).await;
    for (state, lottery) in &lotteries {
        assert_eq!(operator.get_lottery(lottery).await["status"], "CLOSED");
        assert_eq!(shop.shopper("ann").draw(lottery).await.outcome(), "ENDED");
        for step in STEPS {
            assert_eq!(take(&operator, lottery, step).await, NO, "{step} on what was {state}");
        }
    }
}

#[tokio::test]
async fn a_cached_status_ends_at_the_very_start_and_end() {
    let shop = Shop::open().await;
    let (starts_at, ends_at) = (shop.now() + TimeDelta::seconds(3), shop.now() + TimeDelta::seconds(4));
    let lottery = shop.operator().launch(with(input(true), json!({ "startsAt": starts_at, "endsAt": ends_at }))).await;
    let status = async || shop.visitor().read("lottery", &lottery, "status").await["status"].clone();

    for (turn, before) in [(starts_at, "APPROVED"), (ends_at, "RUNNING")] {
        shop.sleep_until(turn - TimeDelta::milliseconds(40)).await;
        status().await;
        shop.sleep_until(turn + TimeDelta::milliseconds(2)).await;

        assert_ne!(status().await, before);
    }
}

#[tokio::test]
async fn bad_terms_and_a_refusal_without_a_reason_are_refused() {
    let shop = Shop::open().await;
    let operator = shop.operator();
    let changes = json!({
        "name": "", "strategy": null, "strategyId": "999", "endsAt": at(TODAY, "10:15:00"), "drawsPerShopper": -1,
        "earning": { "holdSeconds": 0, "activityId": "999" },
    });
    let lottery = reach(&operator, true, &["SUBMIT"]).await;
    let refuse = [id(&lottery), ("action", "LotteryAction!", json!("REFUSE"))];

    assert_eq!(
        operator.create_lottery(with(input(true), changes)).await.problems(),
        [
            "INVALID input.drawsPerShopper",
            "INVALID input.earning.holdSeconds",
            "INVALID input.endsAt",
            "INVALID input.name",
            "NOT_FOUND input.earning.activityId",
            "NOT_FOUND input.strategyId",
        ]
    );
    assert_eq!(operator.mutate("lotteryTransition", &refuse, "").await.problems(), ["INVALID reason"]);
    assert_eq!(operator.transition(&lottery, "REFUSE").await.accepted()["refusalReason"], "Why");
    assert_eq!(operator.transition("999", "CLOSE").await.problems(), ["NOT_FOUND id"]);
}
