//! Entering, changing the choice and withdrawing.

use super::*;

fn create_shopper(shop: &Shop, id: &str, identity: &str) -> Client {
    shop.bearer_of(token(json!({ "sub": id, "identity": identity })))
}

#[tokio::test]
async fn a_shopper_has_one_entry_per_product_which_changes_only_until_the_close() {
    let mut shop = Shop::open().await;
    let sale = RaffleSale::set_up(&shop, 1).await;
    let ([small, large], ann, bob) = (&sale.sizes, shop.shopper("ann"), shop.shopper("bob"));

    let entry = ann.enter_raffle(small).await.accepted();
    assert_eq!(entry["status"], "ENTERED");
    assert_eq!(ann.enter_raffle(small).await.accepted(), entry);
    assert_eq!(ann.enter_raffle(large).await.accepted(), entry);
    assert_ne!(ann.enter_raffle(&sale.hat).await.accepted().id(), entry.id());
    assert_eq!(ann.get_entry(small).await, Value::Null);
    assert_eq!(ann.get_entry(large).await.id(), entry.id());
    for other in [shop.visitor(), shop.shopper("bob"), shop.operator()] {
        assert_eq!(other.get_entry(large).await, Value::Null);
    }
    bob.enter_raffle(small).await.accepted();
    for _ in 0..2 {
        assert_eq!(bob.withdraw_entry(small).await.accepted(), Value::Null);
    }
    assert_eq!(bob.get_entry(small).await, Value::Null);
    assert_eq!(ann.enter_raffle("999").await.problems(), ["NOT_FOUND promotionGoodId"]);
    let get_count = async |good| shop.visitor().read("promotionGood", good, "raffleEntryCount").await;
    wait_until([0, 1].map(|count| json!({ "raffleEntryCount": count })), async || {
        [get_count(small).await, get_count(large).await]
    })
    .await;
    let records = shop
        .visitor()
        .query("raffle", &[("rangeId", "ID!", json!(sale.range))], "seed records { nodes { entryId } }")
        .await;
    assert_eq!(records, json!({ "seed": null, "records": { "nodes": [] } }));

    // The first node's clock still shows a time at which entries are open.
    shop.set_clock(at(TODAY, CLOSES_AT));
    let later_node = shop.add_node().await;
    sale.wait_until_drawn(&shop).await;
    for node in [shop.node(), &later_node] {
        assert_eq!(bob.via(node).enter_raffle(small).await.problems(), ["ENDED promotionGoodId"]);
        assert_eq!(ann.via(node).withdraw_entry(large).await.problems(), ["ENDED promotionGoodId"]);
    }
    assert_eq!(shop.visitor().get_raffle(&sale.range).await["entryCount"], 2);
    assert_eq!(ann.get_entry(large).await["rank"], 1);
    shop.assert_counters_agree();
}

#[tokio::test]
async fn one_identity_gets_one_entry_whatever_the_accounts_and_nodes() {
    let mut shop = Shop::open().await;
    let nodes = [shop.node().clone(), shop.add_node().await];
    let sale = RaffleSale::set_up(&shop, 1).await;

    let responses = run_concurrently(120, async |index| {
        let shopper = create_shopper(&shop, &format!("account-{index}"), &format!("phone-{}", index / 6));
        shopper.via(&nodes[index % 2]).enter_raffle(&sale.sizes[index % 2]).await
    })
    .await;
    assert_eq!(count_outcomes(&responses), counts([("OK", 20), ("LIMIT_REACHED", 100)]));

    let (good, ann, bob) = (&sale.hat, create_shopper(&shop, "ann", "card"), create_shopper(&shop, "bob", "card"));
    ann.enter_raffle(good).await.accepted();
    shop.shopper("ann").enter_raffle(good).await.accepted();
    assert_eq!(bob.enter_raffle(good).await.outcome(), "LIMIT_REACHED");
    let arguments = [
        ("promotionGoodId", "ID!", json!(good)),
        ("shopperId", "ID", json!("bob")),
        ("identity", "String", json!("card")),
    ];
    assert_eq!(shop.service().mutate("raffleEnter", &arguments, "entry { id }").await.outcome(), "LIMIT_REACHED");
    let (query, variables) = operation("mutation", "raffleEnter", &arguments, "entry { id }");
    assert_eq!(shop.shopper("bob").send(&query, variables).await.code(), "FORBIDDEN");
    ann.withdraw_entry(good).await.accepted();
    bob.enter_raffle(good).await.accepted();
    shop.assert_counters_agree();
}

#[tokio::test]
async fn flagged_and_ineligible_shoppers_cannot_enter() {
    let shop = Shop::open().await;
    let (sale, operator) = (RaffleSale::set_up(&shop, 1).await, shop.operator());
    let create_member = |id: &str| shop.bearer_of(token(json!({ "sub": id, "attributes": { "tier": "gold" } })));
    let eligibility = json!({ "conditions": [{ "attribute": "tier", "operator": "EQ", "values": ["gold"] }] });
    let arguments = [("id", "ID!", json!(sale.range)), ("input", "RangeEligibilityInput", eligibility)];
    operator.mutate("rangeEligibilitySet", &arguments, "range { id }").await.accepted();
    operator.mutate("shoppersFlag", &[("shopperIds", "[ID!]!", json!(["bot"]))], "count").await.accepted();

    assert_eq!(shop.shopper("ann").enter_raffle(&sale.hat).await.outcome(), "NOT_ELIGIBLE");
    assert_eq!(create_member("bot").enter_raffle(&sale.hat).await.outcome(), "NOT_ELIGIBLE");
    assert_eq!(create_member("ann").enter_raffle(&sale.hat).await.outcome(), "OK");
}
