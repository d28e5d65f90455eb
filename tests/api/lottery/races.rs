//! Concurrent draws on two server processes, one of which may be killed.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;

async fn start_two_nodes() -> (Shop, [Node; 2]) {
    let mut shop = Shop::prepare().await;
    let nodes = shop.add_nodes().await;
    (shop, nodes)
}

fn shopper(shop: &Shop, name: usize, node: &Node) -> Client {
    shop.shopper(&format!("shopper-{name}")).via(node)
}

#[tokio::test]
async fn concurrent_shoppers_get_no_more_draws_prizes_or_codes_than_exist_and_every_retry_its_draw() {
    let (shop, nodes) = start_two_nodes().await;
    let operator = shop.operator();
    let prizes = [with(prize_of_kind("REDEEM_CODE", 60), json!({ "probability": "0.5" })), prize("Mug", "0.5", 40)];
    let strategy = operator.create_strategy(strategy_input("OVERALL", &prizes)).await.accepted().id();
    let input = with(lottery_input(&[]), json!({ "strategy": null, "strategyId": strategy, "totalDraws": 150 }));
    let lotteries = [operator.launch(input.clone()).await, operator.launch(input).await];
    let draw = async |n: usize, node: usize| {
        shopper(&shop, n, &nodes[node % 2]).draw_with_key(&lotteries[n / 2 % 2], "key").await
    };

    let responses = run_concurrently(500, async |n| draw(n, n).await).await;

    assert_eq!(count_outcomes(&responses), counts([("OK", 300), ("SOLD_OUT", 200)]));
    let won: Vec<&Value> =
        responses.iter().map(|response| &response["draw"]["award"]).filter(|won| won.is_object()).collect();
    let codes = sorted(won.iter().filter_map(|award| award["code"].as_str()));
    assert_eq!((won.len(), codes.len(), BTreeSet::from_iter(&codes).len()), (100, 60, 60));
    for lottery in &lotteries {
        assert_eq!(
            sorted(operator.list_draws(lottery).await.iter().map(|draw| draw["number"].number())),
            Vec::from_iter(1..=150)
        );
    }
    assert_eq!(operator.get_remaining_prizes(&lotteries[0]).await, [0, 0]);
    assert_eq!(run_concurrently(500, async |n| draw(n, n + 1).await).await, responses);
}

#[tokio::test]
async fn one_shopper_racing_stays_within_their_draws_and_one_key_makes_one() {
    let (shop, nodes) = start_two_nodes().await;
    let lottery =
        shop.operator().launch(with(lottery_input(&[prize("Mug", "0.5", 99)]), json!({ "drawsPerShopper": 3 }))).await;

    for name in 0..20 {
        let client = |n: usize| shopper(&shop, name, &nodes[n % 2]);
        let same_key = run_concurrently(8, async |n| client(n).draw_with_key(&lottery, "key").await.accepted()).await;
        let own_keys = run_concurrently(8, async |n| client(n).draw(&lottery).await).await;

        assert!(same_key.iter().all(|draw| *draw == same_key[0]), "{same_key:?}");
        assert_eq!(count_outcomes(&own_keys), counts([("OK", 2), ("LIMIT_REACHED", 6)]));
    }
}

#[tokio::test]
async fn killing_a_server_loses_no_draw_that_was_acknowledged() {
    let (shop, [surviving_node, killed_node]) = start_two_nodes().await;
    let lottery = shop.operator().launch(lottery_input(&[prize_of_kind("REDEEM_CODE", 300)])).await;
    let (query, variables) = draw_request(json!({ "lotteryId": lottery, "idempotencyKey": "key" }));
    let acknowledged = AtomicUsize::new(0);

    let responses = run_concurrently(400, async |n| {
        // Its port may be somebody else's by now.
        if acknowledged.load(Ordering::Relaxed) > 150 {
            return None;
        }
        let reply = Reply::try_to(shopper(&shop, n, &killed_node).post(&query, variables.clone())).await.ok()?;
        if acknowledged.fetch_add(1, Ordering::Relaxed) == 150 {
            killed_node.kill();
        }
        Some(reply.field().accepted())
    })
    .await;

    assert!(responses.contains(&None));
    let stored = json!(shop.operator().list_draws(&lottery).await).ids();
    assert!(responses.iter().flatten().all(|draw| stored.contains(&draw.id())));
    let retries = run_concurrently(400, async |n| {
        shopper(&shop, n, &surviving_node).draw_with_key(&lottery, "key").await.accepted()
    })
    .await;
    assert!(
        responses
            .iter()
            .zip(&retries)
            .all(|(response, retry)| response.as_ref().is_none_or(|response| response == retry))
    );
    assert_eq!(BTreeSet::from_iter(retries.iter().filter_map(|draw| draw["award"]["code"].as_str())).len(), 300);
    assert_eq!(shop.operator().get_lottery(&lottery).await["remainingDraws"], 9_600);
    shop.assert_counters_agree();
}

#[tokio::test]
async fn no_draw_follows_the_response_to_a_close() {
    let (shop, nodes) = start_two_nodes().await;
    let lottery = shop.operator().launch(lottery_input(&[prize("Mug", "0.5", 99)])).await;

    let responses = run_concurrently(400, async |n| match n {
        200 => shop.operator().transition(&lottery, "CLOSE").await,
        _ => shopper(&shop, n, &nodes[1]).draw(&lottery).await,
    })
    .await;

    let made = shop.operator().list_draws(&lottery).await.len() as i64;
    assert_eq!(responses[200].accepted()["remainingDraws"], 10_000 - made);
}
