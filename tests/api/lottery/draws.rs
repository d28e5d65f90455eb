//! Draws: limits, retries, and who reads what.

use super::*;

#[tokio::test]
async fn a_retry_returns_its_draw_whatever_has_happened_since() {
    let shop = Shop::open().await;
    let input = with(lottery_input(&[prize("Mug", "0.5", 9)]), json!({ "totalDraws": 3, "drawsPerShopper": 2 }));
    let lottery = shop.operator().launch(input).await;
    let (ann, bob) = (shop.shopper("ann"), shop.shopper("bob"));

    let first = ann.draw_with_key(&lottery, "b").await.accepted();
    assert_eq!(ann.draw_with_key(&lottery, "a").await.accepted()["number"], 2);
    assert_eq!(ann.draw(&lottery).await.problems(), ["LIMIT_REACHED input.lotteryId"]);
    assert_eq!(bob.draw_with_key(&lottery, "b").await.accepted()["number"], 3);
    assert_eq!([ann.draw(&lottery).await.outcome(), bob.draw(&lottery).await.outcome()], ["SOLD_OUT"; 2]);
    assert_eq!(shop.operator().transition(&lottery, "CLOSE").await.accepted()["remainingDraws"], 0);
    shop.restart().await;

    assert_eq!(ann.draw(&lottery).await.outcome(), "ENDED");
    assert_eq!(ann.draw_with_key(&lottery, "b").await.accepted(), first);
}

#[tokio::test]
async fn a_bad_request_for_a_draw_takes_none() {
    let shop = Shop::open().await;
    let lottery = shop.operator().launch(lottery_input(&[prize("Mug", "1", 9)])).await;
    let ann = shop.shopper("ann");
    let (for_bob, variables) = draw_request(json!({ "lotteryId": lottery, "idempotencyKey": "k", "shopperId": "bob" }));
    let one = |key| {
        format!(r#"{key}: lotteryDraw(input: {{ lotteryId: {lottery}, idempotencyKey: "{key}" }}) {{ {USER_ERRORS} }}"#)
    };

    assert_eq!(ann.draw("nonsense").await.problems(), ["NOT_FOUND input.lotteryId"]);
    assert_eq!(ann.draw_with_key(&lottery, "a\0b").await.problems(), ["INVALID input.idempotencyKey"]);
    assert_eq!(shop.service().draw(&lottery).await.problems(), ["INVALID input.shopperId"]);
    assert_eq!(ann.send(&for_bob, variables).await.code(), "FORBIDDEN");
    assert_eq!(ann.send(&format!("mutation {{ {} {} }}", one("a"), one("b")), json!({})).await.code(), "BAD_REQUEST");
    assert!(shop.operator().list_draws(&lottery).await.is_empty());
}

#[tokio::test]
async fn anyone_reads_prizes_and_odds_but_only_operators_their_stock() {
    let shop = Shop::open().await;
    let lottery = shop.operator().launch(lottery_input(&[prize("Mug", "0.250", 9)])).await;
    let query = |field| format!("{{ lottery(id: {lottery}) {{ strategy {{ prizes {{ {field} }} }} }} }}");

    let public = shop.visitor().execute_query(&query("name probability"), json!({})).await;

    assert_eq!(public["strategy"]["prizes"], json!([{ "name": "Mug", "probability": "0.25" }]));
    for field in ["remaining", "content", "codeCount", "excludedFor"] {
        assert_eq!(shop.operator().send(&query(field), json!({})).await.code(), "OK");
        assert_eq!(shop.visitor().send(&query(field), json!({})).await.code(), "UNAUTHENTICATED");
        for client in [shop.shopper("ann"), shop.seller("acme"), shop.service()] {
            assert_eq!(client.send(&query(field), json!({})).await.code(), "FORBIDDEN");
        }
    }
}

#[tokio::test]
async fn a_shopper_reads_only_their_own_draws_and_awards() {
    let shop = Shop::open().await;
    let lottery = shop.operator().launch(lottery_input(&[prize("Mug", "1", 9)])).await;
    let (ann, bob) = (shop.shopper("ann"), shop.shopper("bob"));
    let (anns, bobs) = (ann.draw(&lottery).await.accepted().id(), bob.draw(&lottery).await.accepted().id());
    let of_ann = [("lotteryId", "ID!", json!(lottery)), ("shopperId", "ID", json!("ann"))];

    assert_eq!(json!(shop.operator().list_draws(&lottery).await).ids(), [&*bobs, &*anns]);
    assert_eq!(bob.get_award(&anns).await, json!(null));
    for list in ["draws", "awards"] {
        assert_eq!(bob.query(list, &of_ann, "nodes { id }").await.ids(), [&*bobs]);
        assert_eq!(shop.service().query(list, &of_ann, "nodes { id }").await.ids(), [&*anns]);
    }
}
