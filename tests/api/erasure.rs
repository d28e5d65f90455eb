//! `shopperErase`.

use crate::lottery::{lottery_input, prize_of_kind};
use crate::support::*;

/// Every personal value in these tests contains it.
const MARKER: &str = "zelda";
/// Its quote and backslash are escaped in JSON and in array literals.
const SHOPPER_ID: &str = "zelda\"\\@example.com";

async fn set_address(shopper: &Client, award_id: &str, name: &str) {
    let address = json!({ "name": name, "phone": format!("555-{name}"), "lines": format!("1 {name} Lane") });
    let arguments = [("id", "ID!", json!(award_id)), ("address", "ShippingAddressInput!", address)];
    shopper.mutate("awardAddressSet", &arguments, "award { status }").await.accepted();
}

#[tokio::test]
async fn erasure_leaves_no_personal_value_in_any_column_and_keeps_counters_events_and_proofs() {
    let mut shop = Shop::open().await;
    let sale = Sale::of(1).products(3).hold_seconds(86_400).set_up(&shop).await;
    let (operator, service) = (shop.operator(), shop.service());
    let (shopper, other_shopper) = (shop.shopper(SHOPPER_ID), shop.shopper("bob"));
    let earning = json!({ "drawsPerShopper": 2, "earning": { "holdSeconds": 3_600 } });
    let lottery = operator.launch(with(lottery_input(&[prize_of_kind("PHYSICAL", 9)]), earning)).await;
    let lines = [(sale.goods[0].as_str(), 1), (sale.goods[1].as_str(), 1)];
    let orders = shopper.place_cart(&lines, "cart-of-zelda").await.accepted().ids();
    let other_order = other_shopper.buy(&sale.goods[2], 1).await.accepted().id();
    service.confirm_orders(&[orders[0].clone(), other_order], "payment").await.accepted();
    shopper.join_waitlist(&sale.goods[2]).await.accepted();
    assert_eq!(shop.shopper("cat").join_waitlist(&sale.goods[2]).await.accepted(), 2);
    let grant = json!({ "lotteryId": lottery, "shopperId": SHOPPER_ID, "idempotencyKey": "gift-to-zelda", "count": 1 });
    service.mutate("drawsGrant", &[("input", "DrawsGrantInput!", grant)], "shopperDrawsLeft").await.accepted();
    let mut awards = Vec::new();
    for (client, name) in [(&shopper, MARKER), (&shopper, MARKER), (&other_shopper, "bob")] {
        let input = json!({ "lotteryId": lottery, "idempotencyKey": format!("{name}-{}", awards.len()) });
        let draw = client.mutate("lotteryDraw", &[("input", "DrawInput!", input)], "draw { award { id } }").await;
        awards.push(draw.accepted()["award"].id());
        set_address(client, &awards[awards.len() - 1], name).await;
    }
    let arguments = [("id", "ID!", json!(awards[0])), ("reference", "String", json!("parcel-for-zelda"))];
    service.mutate("awardAcknowledge", &arguments, "award { status }").await.accepted();
    let arguments = [("shopperIds", "[ID!]!", json!([SHOPPER_ID, "dan"])), ("flagged", "Boolean!", json!(true))];
    operator.mutate("shoppersFlag", &arguments, "count").await.accepted();
    let expected_columns = [
        "audit_entries.subject_ids",
        "draw_grants.shopper_id",
        "draw_grants.source",
        "draws.address",
        "draws.idempotency_key",
        "draws.reference",
        "draws.shopper_id",
        "events.body",
        "flagged_shoppers.shopper_id",
        "orders.idempotency_key",
        "orders.shopper_id",
        "waitlist.shopper_id",
    ];
    assert_eq!(shop.list_columns_containing(MARKER).await, expected_columns);
    let report_arguments = [("activityId", "ID!", json!(sale.activity))];
    let get_report =
        async || operator.query("report", &report_arguments, "orders unitsReserved unitsSold revenue").await;
    let (report, events) = (get_report().await, shop.feed().await);

    let erasure = service.erase_shopper(SHOPPER_ID).await.accepted();

    assert_eq!(shop.list_columns_containing(MARKER).await, [""; 0]);
    let own_event_count = events.iter().filter(|event| event["data"]["shopperId"] == SHOPPER_ID).count();
    assert_eq!(json!([erasure["orders"], erasure["draws"], erasure["events"]]), json!([2, 2, own_event_count]));
    let rewritten_events = shop.feed().await;
    assert!(rewritten_events.len() > events.len());
    for (mut expected, rewritten) in events.into_iter().zip(rewritten_events) {
        if expected["data"]["shopperId"] == SHOPPER_ID {
            expected["data"]["shopperId"] = erasure["pseudonym"].clone();
            for (name, value) in [("address", Value::Null), ("idempotencyKey", json!("erased"))] {
                if !expected["data"][name].is_null() {
                    expected["data"][name] = value;
                }
            }
        }
        assert_eq!(rewritten, expected);
    }
    assert_eq!(shop.events_of("shopper.erased").await, [json!({ "pseudonym": erasure["pseudonym"] })]);
    assert_eq!(get_report().await, report);
    assert_eq!(shopper.orders(json!({})).await.len(), 0);
    assert_eq!(shop.shopper("cat").join_waitlist(&sale.goods[2]).await.accepted(), 1);
    assert_eq!(
        other_shopper.read("draw", &awards[2], "award { address { name } }").await["award"]["address"]["name"],
        "bob"
    );
    shop.assert_counters_agree();

    assert_eq!(service.confirm(&orders[1]).await.accepted()["shopperId"], erasure["pseudonym"]);
    service.refund(&orders[0], true).await.accepted();
    assert_eq!(shop.events_of("draws.revoked").await[0]["shopperId"], erasure["pseudonym"]);
    assert_eq!(service.erase_shopper(SHOPPER_ID).await.accepted()["orders"], 0);
    assert_eq!(service.erase_shopper("").await.problems(), ["INVALID shopperId"]);

    shop.travel_to(at(TODAY, "18:00:00")).await;
    wait_until(true, async || shop.visitor().read("lottery", &lottery, "seed").await["seed"].is_string()).await;
    let verification = shop.command(&["verify", &lottery, "--url", &shop.node().url("/graphql")]).output().unwrap();
    assert!(verification.status.success(), "{verification:?}");
    assert_eq!(shop.list_columns_containing(MARKER).await, [""; 0]);
    shop.assert_counters_agree();
}

#[tokio::test]
async fn erasure_waits_for_a_batch_that_has_read_the_shoppers_order() {
    let shop = Shop::open().await;
    let sale = Sale::of(1).set_up(&shop).await;
    let order = shop.shopper(SHOPPER_ID).buy(&sale.good, 1).await.accepted().id();
    // The trigger stops the confirmation's batch after it has built its event, until this connection closes.
    let blocker = shop.execute_sql(
        "CREATE FUNCTION wait_for_test() RETURNS trigger LANGUAGE plpgsql
         AS 'BEGIN PERFORM pg_advisory_xact_lock(15); RETURN NEW; END';
         CREATE TRIGGER wait_for_test BEFORE INSERT ON events FOR EACH ROW
         WHEN (NEW.body LIKE 'order.confirmed %') EXECUTE FUNCTION wait_for_test();
         SELECT pg_advisory_lock(15)",
    );
    let (blocker, service) = (blocker.await, shop.service());
    let spawn_request = |query: String| tokio::spawn(Reply::to(service.post(&query, json!({}))));
    let mut connection = shop.sql().await;
    let mut has_session = async |condition: &str| {
        let query = format!("SELECT FROM pg_stat_activity WHERE datname = current_database() AND {condition}");
        sqlx::query(sqlx::AssertSqlSafe(query)).fetch_optional(&mut connection).await.unwrap().is_some()
    };

    let confirmation = spawn_request(format!(r#"mutation {{ orderConfirm(id: "{order}") {{ {USER_ERRORS} }} }}"#));
    wait_until(true, async || confirmation.is_finished() || has_session("wait_event = 'advisory'").await).await;
    let erasure =
        spawn_request(format!("mutation {{ shopperErase(shopperId: {}) {{ {USER_ERRORS} }} }}", json!(SHOPPER_ID)));
    let is_retrying_lock = "query LIKE 'ROLLBACK TO lock_lots%'";
    wait_until(true, async || erasure.is_finished() || has_session(is_retrying_lock).await).await;
    drop(blocker);

    confirmation.await.unwrap();
    erasure.await.unwrap().field().accepted();
    assert_eq!(shop.list_columns_containing(MARKER).await, [""; 0]);
}
