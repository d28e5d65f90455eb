//! The seed's secrecy, and `doorbuster verify`.

use chrono::TimeDelta;
use sqlx::AssertSqlSafe;

use super::*;

pub(super) async fn run_verify(shop: &Shop, lottery: &str, options: &[&str]) -> (bool, String) {
    shop.run_verify(&[&[lottery], options].concat()).await
}

/// 250 draws, among which a prize runs out and another is excluded for a while.
async fn run_lottery_with_exclusions(shop: &Shop, mode: &str) -> String {
    let prizes = [prize("Phone", "0.2", 5), prize("Never", "0", 1), prize("Mug", "0.3", 999), prize("Pen", "0.1", 999)];
    let changes = json!({ "strategy": strategy_input(mode, &prizes), "drawsPerShopper": 250 });
    let (operator, ann) = (shop.operator(), shop.shopper("ann"));
    let lottery = operator.launch(with(lottery_input(&[]), changes)).await;
    let mug = &operator.get_strategy(&lottery).await["prizes"][2];
    for (whom, draws) in [("NOBODY", 100), ("EVERYBODY", 50), ("NOBODY", 100)] {
        operator.exclude(mug, whom).await;
        ann.draw_prize_names(&lottery, draws).await;
    }
    lottery
}

pub(super) async fn finish_lottery(shop: &mut Shop, lottery: &str) {
    shop.travel_to(at(TODAY, ENDS_AT)).await;
    wait_until(true, async || shop.visitor().get_lottery(lottery).await["seed"].is_string()).await;
}

#[tokio::test]
async fn verify_confirms_a_finished_lottery_in_either_mode() {
    let mut shop = Shop::open().await;
    let lotteries =
        [run_lottery_with_exclusions(&shop, "SINGLE").await, run_lottery_with_exclusions(&shop, "OVERALL").await];
    let hashes = [shop.visitor().get_lottery(&lotteries[0]).await, shop.visitor().get_lottery(&lotteries[1]).await];
    let (passed, early) = run_verify(&shop, &lotteries[0], &[]).await;
    assert!(!passed && early.contains("has not finished"), "{early}");

    for (lottery, before) in lotteries.iter().zip(&hashes) {
        finish_lottery(&mut shop, lottery).await;
        let (passed, printed) = run_verify(&shop, lottery, &["--seed-hash", before["seedHash"].text()]).await;
        assert!(passed && printed.contains("all 250 draws"), "{printed}");
        assert!(printed.contains("-3 was excluded for EVERYBODY"), "{printed}");
    }

    let (passed, printed) = run_verify(&shop, &lotteries[0], &["--seed-hash", hashes[1]["seedHash"].text()]).await;
    assert!(!passed && printed.contains("hash to"), "{printed}");
    assert!(!run_verify(&shop, "999", &[]).await.0);
}

#[tokio::test]
async fn verify_fails_when_anything_stored_is_altered() {
    let mut shop = Shop::open().await;
    let lottery = run_lottery_with_exclusions(&shop, "SINGLE").await;
    finish_lottery(&mut shop, &lottery).await;
    let mut database = shop.sql().await;

    // Each is found before the ones above it.
    for (statement, expected_message) in [
        ("DELETE FROM draws WHERE number = 250", "counts 250 draws, but records 249"),
        ("UPDATE draws SET prize_number = 2, award_status = 'delivered' WHERE number = 222", "draw 222 records prize"),
        ("DELETE FROM prize_changes WHERE after_draw = 150", "draw 151 records the prizes"),
        ("DELETE FROM draws WHERE number = 101", "draw 101 is missing"),
        (
            "UPDATE draws SET prize_number = NULL, award_status = NULL
             WHERE number = (SELECT min(number) FROM draws WHERE prize_number > 0)",
            "records no prize",
        ),
        // Every outcome follows from the seed, and only the stock contradicts the records.
        (
            r"UPDATE draws SET prize_number = NULL, award_status = NULL, prizes_out = '\x0d'",
            "draw 1 records the prizes [1-1, 1-3, 1-4] as out, but the published stock changes and exclusions give []",
        ),
        ("UPDATE prize_changes SET units = -1 WHERE kind = 'opening'", "contradicts the earlier changes"),
        ("UPDATE lottery_odds SET prizes = jsonb_set(prizes, '{0,probability}', '\"0.1\"')", "hash to"),
    ] {
        sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut database).await.unwrap();
        // Until no response from before it is cached.
        sleep_ms(300).await;

        let (passed, printed) = run_verify(&shop, &lottery, &[]).await;

        assert!(!passed && printed.contains(expected_message), "{statement}: {printed}");
    }
}

#[tokio::test]
async fn verify_explains_prizes_that_are_out_through_shared_stock_restocking_flags_and_refunds() {
    let mut shop = Shop::open().await;
    let (operator, service, ann) = (shop.operator(), shop.service(), shop.shopper("ann"));
    let terms = json!({ "drawsPerShopper": 50, "earning": { "holdSeconds": 3_600 } });
    let first = operator.launch(with(lottery_input(&[prize("Mug", "1", 10)]), terms.clone())).await;
    let strategy = operator.get_strategy(&first).await;
    let mug = &strategy["prizes"][0];
    let shared = with(terms, json!({ "strategy": null, "strategyId": strategy.id(), "drawsPerShopper": 0 }));
    let second = operator.launch(with(lottery_input(&[]), shared)).await;
    let grant = json!({ "lotteryId": second, "shopperId": "ann", "idempotencyKey": "gift" });
    let arguments = [("input", "DrawsGrantInput!", with(grant.clone(), json!({ "count": 20 })))];
    service.mutate("drawsGrant", &arguments, "shopperDrawsLeft").await.accepted();

    ann.draw(&second).await.accepted();
    tokio::join!(ann.draw_prize_names(&first, 20), ann.draw_prize_names(&second, 19));
    service.mutate("drawsRevoke", &[("input", "DrawsRevokeInput!", grant)], "shopperDrawsLeft").await.accepted();
    ann.draw_prize_names(&first, 15).await;
    let restocked = strategy_input("SINGLE", &[with(prize("Mug", "1", 12), json!({ "id": mug.id() }))]);
    let arguments = [id(&strategy.id()), ("input", "StrategyInput!", restocked)];
    operator.mutate("strategyUpdate", &arguments, "strategy { id }").await.accepted();
    operator.exclude(mug, "FLAGGED").await;
    operator.flag_shopper("bob", true).await;
    assert_eq!(shop.shopper("bob").draw_prize_names(&first, 1).await, ["nothing"]);
    assert_eq!(count_occurrences(&ann.draw_prize_names(&first, 5).await, "Mug"), 2);
    finish_lottery(&mut shop, &first).await;
    wait_until(true, async || shop.visitor().get_lottery(&second).await["seed"].is_string()).await;

    let (passed, printed) = run_verify(&shop, &first, &[]).await;
    assert!(passed && printed.contains("after draw 35, prize 1-1 had its quantity changed by +2"), "{printed}");
    assert!(printed.contains(" 1 draws had fewer prizes"), "{printed}");
    let (passed, printed) = run_verify(&shop, &second, &[]).await;
    assert!(passed, "{printed}");

    shop.execute_sql("DELETE FROM prize_changes").await;
    wait_until(false, async || run_verify(&shop, &first, &[]).await.0).await;
    let (passed, printed) = run_verify(&shop, &first, &["--skip-stock-check"]).await;
    assert!(passed && printed.contains("NOT checked"), "{printed}");
}

#[tokio::test]
async fn nobody_reads_the_seed_or_the_records_before_the_end() {
    let mut shop = Shop::open().await;
    let operator = shop.operator();
    let lottery = operator.launch(lottery_input(&[prize("Mug", "1", 9)])).await;
    shop.shopper("ann").draw(&lottery).await.accepted();
    let mut seen = Vec::new();

    for action in ["CLOSE", "REOPEN", "CLOSE"] {
        seen.push(operator.transition(&lottery, action).await);
        for client in [shop.visitor(), shop.shopper("ann"), shop.seller("acme"), shop.operator(), shop.service()] {
            let secret = client
                .read("lottery", &lottery, "seed records { nodes { number } } prizeChanges { nodes { units } }")
                .await;
            assert_eq!(secret, json!({ "seed": null, "records": { "nodes": [] }, "prizeChanges": { "nodes": [] } }));
        }
    }
    shop.await_events("lottery.closed", 2).await;
    seen.extend(shop.feed().await);
    let trail = operator.execute_query("{ auditTrail { nodes { action detail } } }", json!({})).await;
    finish_lottery(&mut shop, &lottery).await;

    let actions = sorted(trail.items().iter().map(|entry| entry["action"].text()).filter(|&a| a != "lottery.started"));
    let steps =
        ["approved", "closed", "closed", "created", "reopened", "submitted"].map(|step| format!("lottery.{step}"));
    assert_eq!(actions, [&steps[..], &["strategy.created".to_owned()]].concat());
    let seed = shop.visitor().get_lottery(&lottery).await["seed"].clone();
    assert!(!json!([seen, trail]).to_string().contains(seed.text()));
}

#[tokio::test]
async fn a_node_whose_clock_is_behind_takes_no_draw_once_the_seed_is_public() {
    let mut shop = Shop::open().await;
    let operator = shop.operator();
    let lottery = operator.launch(lottery_input(&[prize("Mug", "1", 9)])).await;
    shop.shopper("ann").draw(&lottery).await.accepted();

    shop.set_clock(at(TODAY, ENDS_AT) + TimeDelta::seconds(1));
    shop.add_node().await;
    wait_until(true, async || shop.visitor().get_lottery(&lottery).await["seed"].is_string()).await;

    assert_eq!(shop.shopper("bob").draw(&lottery).await.outcome(), "ENDED");
    assert_eq!(operator.transition(&lottery, "REOPEN").await.outcome(), "WRONG_STATUS");
}
