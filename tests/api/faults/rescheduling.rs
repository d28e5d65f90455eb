//! Races `rangeReschedule` and `rangeAdd` against orders, under the faults of `controls`.

use chrono::{DurationRound, TimeDelta};

use super::controls::{FAULTS, Fault, PRODUCT_COUNT, QUANTITY, Race};
use crate::support::*;

const ORDERS_OUTSIDE_THEIR_RANGE: &str = "
    SELECT count(*) FROM orders o JOIN goods g ON g.id = o.good_id JOIN ranges r ON r.id = g.range_id
    WHERE o.created_at < r.starts_at OR o.created_at >= r.ends_at";

/// With `RESCHEDULE_RACE_WITHOUT_GUARD=1` nodes keep the range times that they have cached, and the test must fail.
const REMOVE_GUARD: &str = "
    CREATE FUNCTION keep_settings_version() RETURNS trigger LANGUAGE plpgsql AS
    'BEGIN NEW.settings_version := OLD.settings_version; RETURN NEW; END';
    CREATE TRIGGER keep_settings_version BEFORE UPDATE ON lots FOR EACH ROW EXECUTE FUNCTION keep_settings_version()";

#[tokio::test]
async fn no_order_escapes_a_rescheduled_range() {
    let mut shop = Shop::prepare().await;
    let nodes: [Node; 2] = shop.add_nodes().await;
    if setting("RESCHEDULE_RACE_WITHOUT_GUARD", 0) == 1 {
        shop.execute_sql(REMOVE_GUARD).await;
    }
    let products = (0..PRODUCT_COUNT).map(|product| {
        let sku_ids = Vec::from_iter((0..FAULTS.len()).map(|round| format!("sku-{product}-{round}")));
        product_input(&format!("product-{product}"), &sku_ids)
    });
    shop.service().upsert_products(products.collect()).await.accepted();
    let ranges = (0..FAULTS.len())
        .map(|round| build_range_input(&round.to_string(), get_time(0, "18:00"), get_time(0, "19:00")));
    let input = with(activity_input(TODAY), json!({ "holdSeconds": 3600, "ranges": Value::from_iter(ranges) }));
    let activity = shop.operator().announce_activity(input).await.accepted();

    for (round, (fault, range_id)) in FAULTS.into_iter().zip(activity["ranges"].ids()).enumerate() {
        let terms = json!({ "quantity": SKU_STOCK, "limitPerShopper": QUANTITY });
        let offers = (0..PRODUCT_COUNT)
            .map(|product| with(build_offer(&format!("sku-{product}-{round}"), &range_id), terms.clone()));
        let good_ids = shop.put_on_sale(&activity.id(), offers.collect()).await;
        fault.set_redis_state(&mut shop);
        let race = Race { shop: &shop, nodes: &nodes, good_ids: good_ids.iter().map(String::as_str).collect(), fault };

        let run_control = async |operation: (String, Value), expected: &str| {
            Box::pin(race.run_as(None, vec![operation], expected)).await;
            Box::pin(race.warm_up_caches()).await;
        };

        Box::pin(race.warm_up_caches()).await;
        let current_minute = shop.now().duration_trunc(TimeDelta::minutes(1)).unwrap();
        run_control(build_reschedule(&range_id, json!({ "startsAt": current_minute })), SALE_PRICE).await;
        let ends_at = get_time(round as i64 + 1, "02:00");
        run_control(build_reschedule(&range_id, json!({ "endsAt": ends_at })), SALE_PRICE).await;
        // A retry of `rangeAdd` after a lost response is rejected, so it runs only while connections are intact.
        if fault != Fault::ConnectionsCut {
            let input = json!({ "name": format!("Added in round {round}"), "startsAt": current_minute });
            run_control(build_range_add(&activity.id(), input), SALE_PRICE).await;
        }
        run_control(build_reschedule(&range_id, json!({ "endNow": true })), "ENDED").await;
    }

    let stray_order_count = sqlx::query_scalar::<_, i64>(ORDERS_OUTSIDE_THEIR_RANGE);
    assert_eq!(stray_order_count.fetch_one(&mut shop.sql().await).await.unwrap(), 0);
    shop.await_events("promotion_good.ended", FAULTS.len() * PRODUCT_COUNT).await;
    assert_eq!(shop.events_of("promotion_good.started").await.len(), FAULTS.len() * PRODUCT_COUNT);
    assert_eq!(shop.events_of("range.rescheduled").await.len(), FAULTS.len() * 3);
    shop.assert_counters_agree();
}
