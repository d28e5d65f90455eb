//! A seeded property test: for generated documents, several callers and interleaved writes, the response cache returns
//! what plain execution returns. `RESPONSE_CACHE_SEED` and `RESPONSE_CACHE_ROUNDS` select other and longer runs.
//!
//! The reference is a WebSocket, whose queries use no template, on another node once its snapshots have expired.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};
use futures_util::future::join_all;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::support::*;

const DOCUMENTS_PER_ROUND: usize = 5;
const CACHE_TTL_MILLISECONDS: u64 = 250;
const SHOPPER_IDS: [&str; 3] = ["ann", "bob", "cat"];
/// Other root fields report on background work, which changes them between two reads.
const ROOT_FIELDS: &[&str] = &[
    "shop",
    "board",
    "board",
    "activity",
    "activities",
    "promotionGood",
    "promotionGood",
    "sku",
    "skus",
    "sellers",
    "applications",
    "order",
    "orders",
    "cartQuote",
];
/// The paths to slots and to the values that the writes change.
const PREFERRED_FIELDS: &[&str] = &[
    "now",
    "ranges",
    "promotionGoods",
    "promotionGood",
    "nodes",
    "lines",
    "waitlistPosition",
    "shopperAllowance",
    "status",
    "price",
    "name",
    "seller",
];

/// Applies a random write; rejected ones are as good as any. Returns whether public values may lag behind it.
async fn apply_random_write(shop: &Shop, sale: &Sale, random: &mut StdRng) -> bool {
    let shopper = shop.shopper(SHOPPER_IDS.choose(random).unwrap());
    let (index, number) = (random.random_range(0..sale.goods.len()), random.random_range(5..15));
    let (good, sku, price) = (&sale.goods[index], format!("sku-{index}-0"), format!("{number}.00"));
    let kind = random.random_range(0..9);
    match kind {
        0 => shopper.buy(good, 1).await,
        1 => shopper.join_waitlist(good).await,
        2 => shopper.leave_waitlist(good).await,
        3 => match shopper.orders(json!({})).await.choose(random) {
            Some(order) => shopper.cancel(&order.id()).await,
            None => shopper.buy(good, 1).await,
        },
        4 => {
            let skus = [with(sku_input(&sku), json!({ "price": price }))];
            let product = json!({ "id": format!("product-{index}"), "name": price, "skus": skus });
            shop.service().upsert_products(json!([product])).await
        }
        5 => shop.service().upsert_sellers(json!([{ "id": format!("seller-{index}"), "name": price }])).await,
        6 => {
            let rules = json!([rule(&price, 1, at(TODAY, "00:00:00"), at(TOMORROW, "00:00:00"))]);
            shop.service().set_price_rules(&sku, rules).await
        }
        7 => shop.operator().pause_good(good).await,
        _ => shop.operator().resume_good(good).await,
    };
    kind <= 3
}

/// Replaces each time from `since` to `until` with a constant, so that two readings of `shop { now }` compare equal.
fn mask_current_time(value: &mut Value, since: DateTime<Utc>, until: DateTime<Utc>) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(|field| mask_current_time(field, since, until)),
        Value::Array(items) => items.iter_mut().for_each(|item| mask_current_time(item, since, until)),
        Value::String(text) if text.parse::<DateTime<Utc>>().is_ok_and(|time| (since..until).contains(&time)) => {
            *text = "now".into();
        }
        _ => {}
    }
}

/// Returns the position that each error has nulled. Which of several errors below it are reported is unspecified.
fn list_nulled_paths(body: &Value) -> Vec<String> {
    let get_nulled_path = |error: &Value| {
        let mut pointer = String::new();
        for segment in error["path"].as_array().into_iter().flatten() {
            if body["data"].pointer(&pointer).is_some_and(|value| !value.is_null()) {
                pointer += &format!("/{}", segment.to_string().trim_matches('"'));
            }
        }
        pointer
    };
    let mut paths = sorted(body["errors"].as_array().into_iter().flatten().map(get_nulled_path));
    paths.dedup();
    paths
}

#[tokio::test]
async fn cached_responses_equal_plain_execution() {
    let (seed, round_count) = (setting("RESPONSE_CACHE_SEED", 1), setting("RESPONSE_CACHE_ROUNDS", 16));
    let mut shop = Shop::open().await;
    let reference_node = shop.add_node().await;
    let sale = Sale::of(1).products(3).limit(2).set_up(&shop).await;
    Sale::of(1).day(TOMORROW).set_up(&shop).await;
    shop.operator().draft_activity(activity_input("2031-12-24")).await.accepted();
    shop.shopper("ann").buy(&sale.good, 1).await.accepted();
    for shopper_id in ["bob", "cat"] {
        shop.shopper(shopper_id).join_waitlist(&sale.good).await.accepted();
    }
    let mut callers = vec![shop.visitor(), shop.seller("seller-0"), shop.operator(), shop.service()];
    callers.extend(SHOPPER_IDS.map(|id| shop.shopper(id)));
    let mut sockets = join_all(callers.iter().map(async |caller| caller.via(&reference_node).socket().await)).await;
    let mut generator = DocumentGenerator::for_schema_of(&shop.visitor(), seed).await;
    let mut random = StdRng::seed_from_u64(seed);
    let mut coverage: BTreeMap<&str, usize> = BTreeMap::new();

    for round in 0..round_count {
        let documents: Vec<_> =
            (0..DOCUMENTS_PER_ROUND).map(|_| generator.generate_query(ROOT_FIELDS, PREFERRED_FIELDS)).collect();
        let send_all = async |caller: &Client| {
            join_all(documents.iter().map(|(query, variables)| caller.send(query, variables.clone()))).await
        };
        // One shopper and one member of staff fill the cache before the write.
        join_all([&callers[random.random_range(1..4)], &callers[random.random_range(4..7)]].map(send_all)).await;
        if apply_random_write(&shop, &sale, &mut random).await {
            sleep_ms(CACHE_TTL_MILLISECONDS).await;
        }
        let since = shop.now() - TimeDelta::seconds(1);
        let mut replies = join_all(callers.iter().map(send_all)).await;
        sleep_ms(CACHE_TTL_MILLISECONDS).await;

        for (caller_index, socket) in sockets.iter_mut().enumerate() {
            for ((query, variables), reply) in documents.iter().zip(&mut replies[caller_index]) {
                let (actual, mut expected) = (&mut reply.body, socket.send(query, variables.clone()).await.body);
                for body in [&mut *actual, &mut expected] {
                    mask_current_time(body, since, shop.now() + TimeDelta::seconds(1));
                }
                assert_eq!(
                    (&actual["data"], list_nulled_paths(actual)),
                    (&expected["data"], list_nulled_paths(&expected)),
                    "seed {seed}, round {round}, caller {caller_index}: {query} {variables}"
                );
                let (text, has_errors) = (actual["data"].to_string(), actual.get("errors").is_some());
                for (case, is_covered) in [
                    ("waitlist position", text.contains(r#""waitlistPosition":1"#)),
                    ("allowance", text.contains(r#""shopperAllowance":2"#)),
                    ("current time", text.contains(r#":"now""#)),
                    ("partial data", has_errors && actual["data"].is_object()),
                    ("null data", has_errors && actual["data"].is_null()),
                ] {
                    *coverage.entry(case).or_default() += usize::from(is_covered);
                }
            }
        }
    }

    assert!(coverage.values().all(|count| *count > 0), "seed {seed} has not covered every case: {coverage:?}");
}
