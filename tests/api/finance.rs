//! Order history and filters, sellers' orders, the export and the sales series.

use chrono::TimeDelta;

use crate::support::*;

/// Follows every page of two orders. `arguments` is GraphQL source text.
async fn list_order_ids(client: &Client, arguments: &str) -> Vec<String> {
    let query = format!(
        "query($after: String) {{ orders({arguments} first: 2, after: $after) {{ nodes {{ id }} {PAGE_INFO} }} }}"
    );
    client.all_pages(&query, json!({}), "").await.iter().map(Json::id).collect()
}

async fn list_history(shop: &Shop, order: &str) -> Vec<String> {
    let order = shop.operator().read("order", order, "history { type at quantity }").await;
    let entries = order["history"].items();
    assert!(entries.iter().map(|entry| entry["at"].instant()).is_sorted(), "{order}");
    entries.iter().map(|entry| format!("{} {}", entry["type"].text(), entry["quantity"])).collect()
}

#[tokio::test]
async fn an_order_has_the_time_of_each_transition() {
    let mut shop = Shop::open().await;
    let sale = Sale::of(20).limit(3).set_up(&shop).await;
    let service = shop.service();
    let paid = shop.shopper("ann").buy(&sale.good, 3).await.accepted().id();
    let cancelled = shop.shopper("bob").buy(&sale.good, 1).await.accepted().id();
    let late = shop.shopper("cat").buy(&sale.good, 2).await.accepted().id();
    assert_eq!(service.read("order", &paid, "confirmedAt").await["confirmedAt"], Value::Null);

    service.confirm_payment(&paid, "first").await.accepted();
    service.confirm_payment(&paid, "first").await.accepted();
    service.refund_units(&paid, 1, true, Some("one")).await.accepted();
    assert_eq!(service.confirm_payment(&paid, "second").await.outcome(), "ALREADY_PAID");
    service.refund(&paid, false).await.accepted();
    service.cancel(&cancelled).await.accepted();
    shop.travel_to(at(TODAY, "11:30:00")).await;
    service.confirm(&late).await.accepted();

    let expected = ["RESERVED 3", "CONFIRMED 3", "REFUNDED 1", "PAYMENT_REJECTED 3", "REFUNDED 2"];
    assert_eq!(list_history(&shop, &paid).await, expected);
    assert_eq!(list_history(&shop, &cancelled).await, ["RESERVED 1", "CANCELLED 1"]);
    assert_eq!(list_history(&shop, &late).await, ["RESERVED 2", "EXPIRED 2", "CONFIRMED 2"]);
    let confirmations: Vec<_> =
        shop.feed().await.into_iter().filter(|event| event["type"] == "order.confirmed").collect();
    assert_eq!(confirmations.len(), 2);
    for event in confirmations {
        let order = service.read("order", event["data"]["orderId"].text(), "confirmedAt").await;
        assert_eq!(order["confirmedAt"].instant(), event["occurredAt"].instant());
        assert_eq!(event["data"]["sellerId"], "seller-0");
    }
}

#[tokio::test]
async fn orders_are_filtered_by_time_seller_and_activity_and_a_seller_reads_only_its_own() {
    let mut shop = Shop::open().await;
    let first = Sale::of(20).products(2).set_up(&shop).await;
    let second = Sale::of(20).day(TOMORROW).set_up(&shop).await;
    let (operator, seller) = (shop.operator(), shop.seller("seller-1"));
    let mut orders = Vec::new();
    for index in 0..6 {
        orders.push(shop.shopper(&format!("shopper-{index}")).buy(&first.goods[index % 2], 1).await.accepted());
    }
    shop.service().confirm(&orders[1].id()).await.accepted();
    shop.travel_to(at(TOMORROW, OPENING_TIME)).await;
    orders.push(shop.shopper("shopper-1").buy(&second.good, 1).await.accepted());
    shop.service().confirm(&orders[6].id()).await.accepted();
    let select_ids = |indexes: &[usize]| indexes.iter().map(|index| orders[*index].id()).collect::<Vec<_>>();
    let midnight = json!(at(TOMORROW, "00:00:00"));

    for (arguments, expected_indexes) in [
        (String::new(), &[6, 5, 3, 1, 4, 2, 0][..]),
        ("newestFirst: true".into(), &[6, 5, 4, 3, 2, 1, 0]),
        (format!("activityId: {}", first.activity), &[5, 3, 1, 4, 2, 0]),
        (format!("rangeId: {}", second.range), &[6]),
        (r#"sellerId: "seller-0""#.into(), &[6, 4, 2, 0]),
        (format!(r#"sellerId: "seller-0", activityId: {}"#, first.activity), &[4, 2, 0]),
        (format!("promotionGoodId: {}, activityId: {}", first.good, second.activity), &[]),
        (format!("createdFrom: {}, createdBefore: {}", orders[2]["createdAt"], orders[5]["createdAt"]), &[3, 4, 2]),
        (format!("confirmedFrom: {midnight}"), &[6]),
        (format!("confirmedBefore: {midnight}"), &[1]),
        (format!(r#"shopperId: "shopper-1", createdBefore: {midnight}"#), &[1]),
        ("activityId: 999".into(), &[]),
    ] {
        assert_eq!(list_order_ids(&operator, &arguments).await, select_ids(expected_indexes), "{arguments}");
    }
    let reversed = format!("{{ orders(createdFrom: {midnight}, createdBefore: {midnight}) {{ nodes {{ id }} }} }}");
    assert!(operator.send(&reversed, json!({})).await.message().contains("`createdBefore` is 2031-11-11 16:00:00"));

    for (arguments, expected_indexes) in [
        (String::new(), &[5, 3, 1][..]),
        (r#"sellerId: "seller-0""#.into(), &[5, 3, 1]),
        (r#"shopperId: "shopper-1""#.into(), &[1]),
        (format!("promotionGoodId: {}", first.good), &[]),
    ] {
        assert_eq!(list_order_ids(&seller, &arguments).await, select_ids(expected_indexes), "{arguments}");
    }
    assert_eq!(list_order_ids(&shop.shopper("shopper-3"), r#"sellerId: "seller-1""#).await, select_ids(&[3]));
    let both =
        shop.bearer_of(token(json!({ "sub": "shopper-0", "role": ["seller", "shopper"], "seller_id": "seller-1" })));
    assert_eq!(list_order_ids(&both, "").await, select_ids(&[0]));
    assert_eq!(list_order_ids(&both, r#"sellerId: "seller-1""#).await, select_ids(&[5, 3, 1]));
    assert_eq!(seller.order(&orders[0].id()).await, Value::Null);
    let own_order = seller.read("order", &orders[1].id(), "status paymentReference").await;
    assert_eq!(own_order, json!({ "status": "CONFIRMED", "paymentReference": null }));
    assert_eq!(
        seller.send("{ orders { nodes { paymentReference } } }", json!({})).await.field()["nodes"][2],
        json!({ "paymentReference": null })
    );
    let exported = seller.export_orders(json!({ "sellerId": "seller-0" })).await;
    let exported = exported.iter().map(|row| (row["sellerId"].as_str(), row["paymentReference"].as_str()));
    assert_eq!(Vec::from_iter(exported), [("seller-1", ""); 3]);
}

#[tokio::test]
async fn an_export_has_every_order_once_with_formulas_as_text_and_a_large_seller_reads_its_sales() {
    let shop = Shop::open().await;
    let sale = Sale::of(20).limit(3).products(2).set_up(&shop).await;
    let (operator, service) = (shop.operator(), shop.service());
    assert_eq!(operator.export_orders(json!({})).await.len(), 0);
    let order = shop.shopper("=1+1").buy(&sale.good, 3).await.accepted().id();
    service.confirm_payment(&order, "@SUM(A1),\"x\"\n-2").await.accepted();
    service.refund_units(&order, 1, false, Some("one")).await.accepted();
    // Enough for page boundaries both inside a lot and between two.
    shop.execute_sql(
        "INSERT INTO orders (activity_id, lot_id, good_id, number, created_at, expires_at, quantity, status, unit_price, shopper_id)
         SELECT activity_id, lot_id, g.id, number, now(), now(), 1, 'cancelled', price, 'shopper-' || number
         FROM goods g JOIN lots l ON l.id = g.lot_id, generate_series(2, 4001) number;
         UPDATE lots SET last_order = 4001",
    )
    .await;

    let rows = operator.export_orders(json!({ "activityId": sale.activity })).await;

    let distinct_ids = std::collections::BTreeSet::from_iter(rows.iter().map(|row| &row["orderId"]));
    assert_eq!((rows.len(), distinct_ids.len()), (8_001, 8_001));
    let [row] = &service.export_orders(json!({ "status": "CONFIRMED" })).await[..] else { panic!("expected one row") };
    let stored = service.read("order", &order, "createdAt confirmedAt").await;
    assert_eq!(instant(&row["createdAt"]), stored["createdAt"].instant());
    assert_eq!(instant(&row["confirmedAt"]), stored["confirmedAt"].instant());
    let expected = json!({
        "orderId": format!("'{order}"), "status": "CONFIRMED", "shopperId": "'=1+1", "activityId": sale.activity,
        "rangeId": sale.range, "promotionGoodId": sale.good, "sellerId": "seller-0", "skuId": "sku-0-0",
        "name": "The product-0", "quantity": "3", "unitPrice": "9.90", "total": "29.70", "refundedQuantity": "1",
        "revenue": "19.80", "paymentReference": "'@SUM(A1),\"x\"\n-2",
        "createdAt": row["createdAt"], "confirmedAt": row["confirmedAt"],
    });
    assert_eq!(json!(row), expected);
    // With this many goods, a seller's lots are scanned as a range, and its report does not join applications.
    shop.execute_sql(
        "INSERT INTO applications (activity_id, range_id, sku_id, product_id, seller_id, by_seller, status, price, original_price,
                                   quantity, limit_per_shopper, name, specs, tags, created_at)
         SELECT activity_id, id, number, number, 'seller-0', true, 'approved', 1, 1, 1, 1, '', '[]', '{}', now()
         FROM ranges, generate_series(1, 50001) number",
    )
    .await;
    assert_eq!(list_order_ids(&shop.seller("seller-0"), "status: CONFIRMED").await, [order]);
    let query = "query($id: ID!, $after: String) {
        reports(activityId: $id, by: SELLER, first: 1, after: $after) { nodes { seller { id } revenue } pageInfo { hasNextPage endCursor } }
    }";
    let lines = json!([{ "seller": { "id": "seller-0" }, "revenue": "19.80" }, { "seller": { "id": "seller-1" }, "revenue": "0.00" }]);
    assert_eq!(json!(operator.all_pages(query, json!({ "id": sale.activity }), "").await), lines);
    let own_report =
        shop.seller("seller-0").query("report", &[("activityId", "ID!", json!(sale.activity))], "goods revenue").await;
    assert_eq!(own_report, json!({ "goods": 1, "revenue": "19.80" }));
    let reversed = json!({ "confirmedFrom": shop.now(), "confirmedBefore": shop.now() - TimeDelta::hours(1) });
    assert_eq!(operator.request_order_export(reversed).await.problems(), ["INVALID filter.confirmedBefore"]);
}

#[tokio::test]
async fn the_sales_series_counts_each_order_payment_refund_and_rejection_once_on_two_nodes() {
    let mut shop = Shop::open().await;
    let other_node = shop.add_node().await;
    let sale = Sale::of(4).limit(2).products(2).hold_seconds(7_200).set_up(&shop).await;
    let (operator, service) = (shop.operator(), shop.service());
    let activity = format!("activityId: {}", sale.activity);
    let first = shop.shopper("ann").buy(&sale.goods[0], 2).await.accepted().id();
    let second = shop.shopper("bob").via(&other_node).buy(&sale.goods[0], 2).await.accepted().id();
    let third = shop.shopper("ann").via(&other_node).buy(&sale.goods[1], 1).await.accepted().id();
    service.confirm_orders(&[first.clone(), third], "payment").await.accepted();
    assert_eq!(operator.sum_sales_series(&activity).await, "3 2 3 29.7 0");

    assert_eq!(shop.shopper("cat").via(&other_node).buy(&sale.goods[0], 1).await.outcome(), "SOLD_OUT");
    let cart = shop.shopper("cat").place_cart(&[(&sale.goods[1], 1), (&sale.goods[0], 1)], "cart").await;
    assert_eq!(cart.outcome(), "SOLD_OUT");
    assert_eq!(shop.shopper("ann").buy(&sale.goods[1], 2).await.outcome(), "LIMIT_REACHED");
    assert_eq!(shop.shopper("ann").buy(&sale.goods[1], 0).await.outcome(), "INVALID");
    wait_until("3 2 3 29.7 3", async || operator.sum_sales_series(&activity).await).await;
    shop.travel_to(at(TODAY, "11:30:00")).await;
    service.refund_units(&first, 1, true, Some("one")).await.accepted();
    service.cancel(&second).await.accepted();

    for (client, arguments, expected) in [
        (&operator, "intervalSeconds: 7".to_owned(), "3 2 2 19.8 3"),
        (&operator, format!("rangeId: {}", sale.range), "3 2 2 19.8 3"),
        (&operator, format!("promotionGoodId: {}", sale.goods[0]), "2 1 1 9.9 2"),
        (&operator, format!("from: {}", json!(at(TODAY, "11:30:00"))), "0 0 -1 -9.9 0"),
        (&shop.seller("seller-1"), r#"sellerId: "seller-0""#.to_owned(), "1 1 1 9.9 1"),
        (&shop.seller("seller-1"), format!("promotionGoodId: {}", sale.goods[0]), "0 0 0 0 0"),
    ] {
        assert_eq!(client.sum_sales_series(&format!("{activity}, {arguments}")).await, expected, "{arguments}");
    }
    let before = json!(at(TODAY, "10:02:00"));
    let series = operator.get_sales_series(&format!("{activity}, before: {before}")).await;
    let points = series.items().iter().map(|point| (point["startsAt"].instant(), point["revenue"].text()));
    assert_eq!(Vec::from_iter(points), [(at(TODAY, "10:00:00"), "0.00"), (at(TODAY, "10:01:00"), "0.00")]);
    for (arguments, expected_message) in [
        ("intervalSeconds: 0".to_owned(), "`intervalSeconds` is 0"),
        (r#"intervalSeconds: 10, sellerId: "seller-0""#.to_owned(), "a multiple of 60"),
        (format!("from: {}, before: {before}", json!(at(YESTERDAY, "10:00:00"))), "span 1442 intervals"),
    ] {
        let reply = operator.send(&format!("{{ salesSeries({activity}, {arguments}) {{ units }} }}"), json!({})).await;
        assert!(reply.code() == "BAD_REQUEST" && reply.message().contains(expected_message), "{reply:?}");
    }
}
