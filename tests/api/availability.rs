//! The rules of availability, their inputs, and what follows for the sale.

use crate::support::*;

/// The store `north`, in the group `chain`, which carries these products' SKUs.
async fn store_with(products: Value) -> (Shop, Client) {
    let shop = Shop::open().await;
    let host = shop.service();
    host.upsert_sellers(json!([store_input("north"), { "id": "acme", "name": "Acme" }])).await.accepted();
    host.upsert_products(products.clone()).await.accepted();
    host.upsert_groups(json!([group_input("chain", &["north"])])).await.accepted();
    host.assort("chain", json!(products.ids()), json!([])).await.accepted();
    (shop, host)
}

fn bundle(id: &str, parts: &[(&str, i64)]) -> Value {
    let parts: Value = parts.iter().map(|(sku, quantity)| json!({ "skuId": sku, "quantity": quantity })).collect();
    single(id, json!({ "components": parts }))
}

#[tokio::test]
async fn every_no_has_its_reason() {
    let (_shop, host) = store_with(json!([
        single("tea", json!({})),
        single("rare", json!({})),
        single("milk", json!({ "storage": "CHILLED" })),
        single("novelty", json!({ "trial": true })),
        single("orphan", json!({ "hasSupplier": false })),
        single("banned", json!({ "blockedSellerIds": ["north"] })),
        single("old", json!({ "discontinued": true })),
        with(single("lamp", json!({})), json!({ "sellerId": "acme" })),
        bundle("pair", &[("tea", 2)]),
        bundle("crate", &[("tea", 3), ("banned", 1)]),
    ]))
    .await;
    host.upsert_products(json!([single("elsewhere", json!({}))])).await.accepted();
    let stocked = ["tea", "milk", "novelty", "orphan", "banned", "old"];
    host.set_stocks(stocked.iter().map(|sku| count_input("north", sku, 2)).collect()).await.accepted();
    let expected = [
        ("tea", [true, true, true], &[][..]),
        ("rare", [true, true, false], &["OUT_OF_STOCK"]),
        ("milk", [false, false, true], &["NO_STORAGE"]),
        ("novelty", [false, false, true], &["TRIAL_NOT_ACCEPTED"]),
        ("orphan", [false, true, true], &["NO_SUPPLIER"]),
        ("banned", [false; 3], &["BLOCKED"]),
        ("old", [false; 3], &["DISCONTINUED"]),
        ("lamp", [false, false, true], &["THIRD_PARTY"]),
        ("pair", [false, true, true], &["BUNDLE"]),
        ("crate", [false; 3], &["BLOCKED", "BUNDLE", "OUT_OF_STOCK"]),
        ("elsewhere", [false; 3], &["NOT_IN_ASSORTMENT"]),
        ("nothing", [false; 3], &["UNKNOWN_SKU"]),
    ];

    let responses = host.availability("north", expected.iter().map(|(sku, ..)| *sku).collect()).await;

    for (index, (sku, lists, codes)) in expected.iter().enumerate() {
        let got =
            ["skuId", "procurable", "replenishable", "sellable", "reasonCodes"].map(|name| &responses[index][name]);
        assert_eq!(json!(got), json!([sku, lists[0], lists[1], lists[2], codes]));
    }
    assert_eq!(responses[9]["reasons"][2], "Not sellable: the seller has too little stock of component tea.");
    assert_eq!(host.availability("nobody", json!(["tea"])).await[0]["reasonCodes"], json!(["UNKNOWN_SELLER"]));
}

#[tokio::test]
async fn a_count_older_than_the_stored_one_is_ignored() {
    let (_shop, host) = store_with(json!([single("tea", json!({}))])).await;
    let count = |stock, time| json!([with(count_input("north", "tea", stock), json!({ "asOf": at(TODAY, time) }))]);

    assert_eq!(host.set_stocks(count(9, "18:00:00")).await.problems(), ["INVALID input.0.asOf"]);
    host.set_stocks(count(5, "09:00:00")).await.accepted();
    host.set_stocks(count(0, "08:00:00")).await.accepted();
    assert_eq!(host.available("SELLABLE", "north", 10).await, ["tea"]);

    host.set_stocks(json!([count_input("north", "tea", 0)])).await.accepted();
    assert!(host.available("SELLABLE", "north", 10).await.is_empty());
}

#[tokio::test]
async fn operators_read_back_what_they_wrote_and_the_public_does_not() {
    let supply = json!({
        "trial": true, "storage": "FROZEN", "hasSupplier": false, "blockedSellerIds": ["acme"],
        "components": [{ "skuId": "tea", "quantity": 2 }],
    });
    let (shop, host) = store_with(json!([single("set", supply.clone()), single("tea", json!({}))])).await;
    host.upsert_sellers(json!([with(store_input("south"), json!({ "storage": ["FROZEN"] }))])).await.accepted();
    let group = with(group_input("far", &["north", "south"]), json!({ "type": "MARKETPLACE", "acceptsTrials": true }));
    host.upsert_groups(json!([group])).await.accepted();
    let counts =
        json!([count_input("north", "set", 1), count_input("north", "tea", 2), count_input("south", "tea", 3)]);
    host.set_stocks(counts.clone()).await.accepted();
    // Fields that are left out keep their values.
    host.upsert_products(json!([single("set", json!({}))])).await.accepted();
    host.upsert_sellers(json!([{ "id": "south", "name": "South" }])).await.accepted();

    let operator = shop.operator();
    let fields = "supply { trial storage hasSupplier blockedSellerIds components { skuId quantity } }";
    assert_eq!(operator.read("sku", "set", fields).await["supply"], supply);
    assert_eq!(shop.visitor().read("sku", "set", fields).await["supply"], Value::Null);
    assert_eq!(operator.read("sellerGroup", "far", "id name type active acceptsTrials sellerIds").await, group);
    let ask = async |query| operator.execute_query(query, json!({})).await;
    let sellers = ask("{ sellers { nodes { type storage } } }").await;
    assert_eq!(sellers["nodes"][0], json!({ "type": "MARKETPLACE", "storage": ["AMBIENT"] }));
    assert_eq!(sellers["nodes"][2], json!({ "type": "SELF_OPERATED", "storage": ["FROZEN"] }));
    assert_eq!(ask(r#"{ sellerGroups(sellerId: "south") { nodes { id } } }"#).await.ids(), ["far"]);
    assert_eq!(ask("{ sellerGroups(type: SELF_OPERATED) { nodes { id } } }").await.ids(), ["chain"]);
    assert_eq!(ask(r#"{ assortment(groupId: "chain") { nodes { id } } }"#).await.ids(), ["set", "tea"]);
    let stocks = format!(
        "query($seller: ID, $sku: ID, $after: String) {{
            sellerStocks(sellerId: $seller, skuId: $sku, first: 1, after: $after) {{
                nodes {{ sellerId skuId stock }} {PAGE_INFO}
            }}
        }}"
    );
    for (filter, part) in [(json!({}), 0..3), (json!({ "seller": "north" }), 0..2), (json!({ "sku": "tea" }), 1..3)] {
        assert_eq!(operator.all_pages(&stocks, filter, "").await, counts.items()[part]);
    }

    let nulls = supply.as_object().unwrap().keys().map(|name| (name.clone(), Value::Null)).collect();
    host.upsert_products(json!([single("set", nulls)])).await.accepted();
    assert_eq!(operator.read("sku", "set", fields).await, operator.read("sku", "tea", fields).await);
}

#[tokio::test]
async fn bad_groups_assortments_and_counts_are_named_and_change_nothing() {
    let (_shop, host) = store_with(json!([single("tea", json!({}))])).await;

    let groups = json!([
        group_input("chain", &[]),
        group_input("new", &["north", "nobody", "nul\0"]),
        with(group_input("chain", &[]), json!({ "name": " " })),
    ]);
    assert_eq!(
        host.upsert_groups(groups).await.problems(),
        [
            "INVALID input.2.id",
            "INVALID input.2.name",
            "NOT_FOUND input.1.sellerIds.1",
            "NOT_FOUND input.1.sellerIds.2"
        ]
    );
    assert_eq!(host.assort("chain", json!(["nothing"]), json!(["tea"])).await.problems(), ["NOT_FOUND add.0"]);
    assert_eq!(
        host.assort("new", json!(["tea"]), json!(["tea", "nothing"])).await.problems(),
        ["INVALID remove.0", "NOT_FOUND groupId", "NOT_FOUND remove.1"]
    );
    let counts =
        json!([count_input("north", "tea", 1), count_input("nobody", "nothing", -1), count_input("north", "tea", 2)]);
    assert_eq!(
        host.set_stocks(counts).await.problems(),
        ["INVALID input.1.stock", "INVALID input.2.skuId", "NOT_FOUND input.1.sellerId", "NOT_FOUND input.1.skuId"]
    );
    assert_eq!(host.set_stocks(json!(vec![count_input("north", "tea", 1); 1_001])).await.problems(), ["INVALID input"]);

    assert_eq!(host.availability("north", json!(["tea"])).await[0]["reasonCodes"], json!(["OUT_OF_STOCK"]));
    for arguments in ["kind: SELLABLE", r#"kind: SELLABLE, sellerId: "north", sellerType: MARKETPLACE"#] {
        let query = format!("{{ availableSkus({arguments}) {{ nodes {{ id }} }} }}");
        assert_eq!(host.send(&query, json!({})).await.code(), "BAD_REQUEST");
    }
}

#[tokio::test]
async fn bundles_do_not_nest_either_way() {
    let plain = |id| single(id, json!({}));
    let (_shop, host) = store_with(json!([bundle("set", &[("tea", 1)]), plain("tea"), plain("cup")])).await;

    let refused = json!([
        bundle("outer", &[("set", 1), ("outer", 1), ("nothing", 1), ("cup", 0), ("cup", 1)]),
        bundle("tea", &[("cup", 1)]),
        single("cup", json!({ "blockedSellerIds": ["north", "nobody"] })),
    ]);
    assert_eq!(
        host.upsert_products(refused).await.problems(),
        [
            "INVALID input.0.skus.0.components.0.skuId",
            "INVALID input.0.skus.0.components.1.skuId",
            "INVALID input.0.skus.0.components.3.quantity",
            "INVALID input.0.skus.0.components.4.skuId",
            "INVALID input.1.skus.0.components",
            "NOT_FOUND input.0.skus.0.components.2.skuId",
            "NOT_FOUND input.2.skus.0.blockedSellerIds.1",
        ]
    );
    assert_eq!(host.available("PROCURABLE", "north", 10).await, ["cup", "tea"]);

    host.upsert_products(json!([bundle("tea", &[("set", 1)]), bundle("set", &[])])).await.accepted();
    assert_eq!(host.available("PROCURABLE", "north", 10).await, ["cup", "set"]);
}

#[tokio::test]
async fn the_board_shows_what_the_shoppers_store_can_sell() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).products(12).set_up(&shop).await;
    let host = shop.service();
    host.upsert_sellers(json!([store_input("north"), store_input("south")])).await.accepted();
    host.upsert_groups(json!([group_input("chain", &["north"])])).await.accepted();
    host.assort("chain", json!(["sku-0-0", "sku-9-0", "sku-10-0"]), json!([])).await.accepted();
    let query = format!(
        "query($store: ID, $after: String) {{
            board {{ ranges {{ promotionGoods(sellableBy: $store, first: 1, after: $after) {{ nodes {{ id }} {PAGE_INFO} }} }} }}
        }}"
    );
    let visitor = shop.visitor();
    let board_of = async |store| {
        json!(visitor.all_pages(&query, json!({ "store": store }), "/ranges/0/promotionGoods").await).ids()
    };

    assert_eq!(board_of("north").await, [0, 9, 10].map(|index| sale.goods[index].clone()));
    assert!(board_of("south").await.is_empty());

    host.assort("chain", json!([]), json!(["sku-9-0"])).await.accepted();
    assert_eq!(board_of("north").await, [0, 10].map(|index| sale.goods[index].clone()));
}

#[tokio::test]
async fn a_seller_cannot_apply_with_a_sku_that_blocks_it() {
    let shop = Shop::open().await;
    let activity = shop.invite_applications().await;
    let blocking = |sku, seller| single(sku, json!({ "blockedSellerIds": [seller] }));
    shop.service().upsert_products(json!([blocking("toaster", "acme"), blocking("lamp", "acme")])).await.accepted();

    let refused = shop.seller("acme").apply(&activity, json!([application_input("toaster")])).await;

    assert_eq!(refused.problems(), ["INVALID input.0.skuId"]);
    shop.seller("zenith").apply(&activity, json!([application_input("lamp")])).await.accepted();
}
