//! A locked strategy or lottery delays only its own requests, and a batch takes two round trips.

use futures_util::future::join_all;

use super::earning::earned_input;
use super::*;

/// More than a node has connections for batches.
const LOTTERY_COUNT: usize = 6;

/// Draws in `locked_lotteries` while `lock_statement` holds their locks, and checks that `other_lottery` is served
/// meanwhile, and that the waiting draws succeed afterwards.
async fn assert_only_locked_draws_wait(
    shop: &Shop,
    lock_statement: &str,
    locked_lotteries: &[String],
    other_lottery: &str,
) {
    let mut blocker = shop.execute_sql(&format!("BEGIN; {lock_statement}")).await;
    let ann = shop.shopper("ann");
    let mut waiting_draws = std::pin::pin!(join_all(locked_lotteries.iter().map(|lottery| ann.draw(lottery))));
    let other_draws = async {
        shop.await_writer().await;
        for index in 0..20 {
            shop.shopper(&format!("shopper-{index}")).draw(other_lottery).await.accepted();
        }
    };

    tokio::select! {
        responses = &mut waiting_draws => panic!("draws completed without their lock: {responses:?}"),
        () = other_draws => {}
    }

    sqlx::raw_sql("ROLLBACK").execute(&mut blocker).await.unwrap();
    assert_eq!(count_outcomes(&waiting_draws.await), counts([("OK", locked_lotteries.len())]));
}

async fn launch_lotteries(shop: &Shop, input: Value) -> Vec<String> {
    let mut lotteries = Vec::new();
    for _ in 0..LOTTERY_COUNT {
        lotteries.push(shop.operator().launch(input.clone()).await);
    }
    lotteries
}

#[tokio::test]
async fn locked_strategies_delay_no_draw_in_another_strategy() {
    let shop = Shop::open().await;
    let lotteries = launch_lotteries(&shop, lottery_input(&[prize("Mug", "1", 99)])).await;
    let (other, locked) = lotteries.split_first().unwrap();
    let other_strategy = shop.operator().get_strategy(other).await.id();
    let lock = format!("SELECT FROM strategies WHERE id <> {other_strategy} FOR UPDATE");

    assert_only_locked_draws_wait(&shop, &lock, locked, other).await;
}

#[tokio::test]
async fn locked_lotteries_delay_no_draw_in_another_lottery_of_their_strategy() {
    let shop = Shop::open().await;
    let strategy = shop.operator().create_strategy(strategy_input("SINGLE", &[prize("Mug", "1", 99)])).await.accepted();
    let input = with(lottery_input(&[]), json!({ "strategy": null, "strategyId": strategy.id() }));
    let lotteries = launch_lotteries(&shop, input).await;
    let (other, locked) = lotteries.split_first().unwrap();
    let lock = format!("SELECT FROM lotteries WHERE id <> {other} FOR UPDATE");

    assert_only_locked_draws_wait(&shop, &lock, locked, other).await;
}

#[tokio::test]
async fn a_locked_strategy_and_lottery_delay_no_other_award_or_final_close() {
    let mut shop = Shop::open().await;
    let (ann, operator) = (shop.shopper("ann"), shop.operator());
    let mut lotteries_and_awards = Vec::new();
    for hold_seconds in [3_600, 7_200] {
        let lottery = operator.launch(earned_input(json!({ "holdSeconds": hold_seconds }), 1)).await;
        let grant = json!({ "lotteryId": lottery, "shopperId": "ann", "idempotencyKey": "gift" });
        shop.service()
            .mutate("drawsGrant", &[("input", "DrawsGrantInput!", grant)], "shopperDrawsLeft")
            .await
            .accepted();
        let award = ann.draw(&lottery).await.accepted().id();
        lotteries_and_awards.push((lottery, award));
    }
    let get_progress = async |index: usize| {
        let (lottery, award) = &lotteries_and_awards[index];
        (operator.get_lottery(lottery).await["seed"].is_string(), ann.get_award(award).await["status"] == "DELIVERED")
    };
    let locked = &lotteries_and_awards[0].0;
    let lock = format!(
        "BEGIN; SELECT FROM lotteries l JOIN strategies s ON s.id = l.strategy_id WHERE l.id = {locked} FOR UPDATE"
    );
    let blocker = shop.execute_sql(&lock).await;

    shop.travel_to(at(TODAY, ENDS_AT)).await;

    wait_until((true, true), async || get_progress(1).await).await;
    assert_eq!(get_progress(0).await, (false, false));
    drop(blocker);
    wait_until((true, true), async || get_progress(0).await).await;
}

#[tokio::test]
async fn a_draw_takes_two_round_trips_and_stores_any_text_unchanged() {
    let mut shop = Shop::prepare().await;
    let proxy = shop.proxy_database().await;
    shop.add_node().await;
    let lottery = shop.operator().launch(lottery_input(&[prize("Mug", "1", 9_000)])).await;
    let text = r#"it's \' "{a,b}"; NULL é"#;
    let shopper = shop.shopper(text);
    let draw = shopper.draw_with_key(&lottery, text).await.accepted();

    // Background batches and newly opened connections add statements, so only the fewest of several draws count.
    wait_until(vec![(true, false), (false, true)], async || {
        let make_draw = async { shop.shopper(&rand::random::<u64>().to_string()).draw(&lottery).await.accepted() };
        let statements = proxy.statements_of_during("doorbuster-writer", make_draw).await;
        statements.iter().map(|sql| (sql.starts_with("BEGIN"), sql.ends_with("COMMIT"))).collect::<Vec<_>>()
    })
    .await;
    assert_eq!(shopper.draw_with_key(&lottery, text).await.accepted(), draw);
    assert_eq!(shopper.list_draws(&lottery).await[0]["shopperId"], text);
}
