//! The host shop's sellers, products and SKUs.

use crate::support::*;

fn priced(sku: &str, price: impl Into<Value>) -> Value {
    with(sku_input(sku), json!({ "price": price.into() }))
}

fn product_of(id: &str, skus: Value) -> Value {
    json!({ "id": id, "name": id, "skus": skus })
}

#[tokio::test]
async fn ids_stay_text() {
    let shop = Shop::open().await;
    let awkward = "'); DROP TABLE sku; -- 茶";
    let skus = json!([priced("007", "1.00"), priced("7", "2.00"), priced(awkward, "3.00")]);

    shop.service().upsert_products(json!([product_of("tea", skus)])).await.accepted();

    for (id, price) in [("007", "1.00"), ("7", "2.00"), (awkward, "3.00")] {
        let sku = shop.operator().sku(id).await;
        assert_eq!((sku["id"].text(), sku["price"].text()), (id, price));
    }
    assert_eq!(shop.operator().sku("07").await, Value::Null);
}

#[tokio::test]
async fn an_upsert_names_every_bad_item_and_stores_nothing() {
    let shop = Shop::open().await;
    let products = json!([
        product_input("good", &["good"]),
        product_of("negative", json!([sku_input("fine"), priced("negative", "-1.00")])),
        with(product_input("orphan", &["orphan"]), json!({ "sellerId": "nobody" })),
        product_of("owing", json!([with(sku_input("owing"), json!({ "stock": -1 }))])),
        with(product_input("nul", &["nul"]), json!({ "name": "a\u{0}b" })),
    ]);

    let response = shop.service().upsert_products(products).await;

    let expected = [
        "INVALID input.1.skus.1.price",
        "INVALID input.3.skus.0.stock",
        "INVALID input.4.name",
        "NOT_FOUND input.2.sellerId",
    ];
    assert_eq!(response.problems(), expected);
    assert_eq!(response["count"], 0);
    assert_eq!(shop.operator().sku("good").await, Value::Null);
}

#[tokio::test]
async fn sellers_are_upserted_all_or_nothing() {
    let shop = Shop::open().await;
    let service = shop.service();
    shop.fill_catalogue().await;
    let renamed = json!({ "id": "acme", "name": "Acme plc" });
    let name = async || shop.operator().sku("toaster").await["product"]["seller"]["name"].clone();

    let refused = service.upsert_sellers(json!([renamed, { "id": "", "name": "x" }, { "id": "x", "name": "" }])).await;
    assert_eq!(refused.problems(), ["INVALID input.1.id", "INVALID input.2.name"]);
    assert_eq!(name().await, "acme Ltd");

    assert_eq!(service.upsert_sellers(json!([renamed])).await.accepted(), 1);
    assert_eq!(name().await, "Acme plc");
}

#[tokio::test]
async fn an_id_given_twice_in_one_upsert_is_refused() {
    let shop = Shop::open().await;
    let service = shop.service();
    let seller = json!({ "id": "acme", "name": "Acme" });

    let sellers = service.upsert_sellers(json!([seller, seller])).await;
    let products = service.upsert_products(json!([product_input("a", &["1"]), product_input("a", &["2"])])).await;
    let skus = service.upsert_products(json!([product_input("a", &["1"]), product_input("b", &["1"])])).await;

    assert_eq!(sellers.problems(), ["INVALID input.1.id"]);
    assert_eq!(products.problems(), ["INVALID input.1.id"]);
    assert_eq!(skus.problems(), ["INVALID input.1.skus.0.id"]);
}

#[tokio::test]
async fn an_upsert_takes_a_thousand_items_and_no_more() {
    let shop = Shop::open().await;
    let service = shop.service();
    let products = |count| (0..count).map(|n| product_input(&format!("p{n}"), &[format!("s{n}")])).collect();
    let sellers = |count| (0..count).map(|n| json!({ "id": format!("s{n}"), "name": "S" })).collect();

    assert_eq!(service.upsert_products(products(1001)).await.problems(), ["INVALID input"]);
    assert_eq!(service.upsert_sellers(sellers(1001)).await.problems(), ["INVALID input"]);
    assert_eq!(shop.operator().sku("s0").await, Value::Null);

    assert_eq!(service.upsert_products(products(1000)).await.accepted(), 1000);
    assert_eq!(service.upsert_sellers(sellers(1000)).await.accepted(), 1000);
}

#[tokio::test]
async fn what_an_upsert_leaves_out_stays_and_null_clears() {
    let shop = Shop::open().await;
    let (service, operator) = (shop.service(), shop.operator());
    shop.add_sellers(&["acme"]).await;
    let specs = json!([{ "name": "colour", "value": "red" }]);
    let image = "https://shop.example/kettle.png";
    let kettle = |red: Value, fields| json!([with(product_of("kettle", json!([with(sku_input("red"), red)])), fields)]);
    service.upsert_products(json!([product_input("kettle", &["blue"])])).await.accepted();
    let full = kettle(json!({ "specs": specs }), json!({ "imageUrl": image, "sellerId": "acme" }));
    service.upsert_products(full).await.accepted();

    service.upsert_products(kettle(json!({ "price": "80.00" }), json!({}))).await.accepted();
    let red = operator.sku("red").await;
    assert_eq!((&red["price"], &red["specs"]), (&json!("80.00"), &specs));
    assert_eq!(red["product"]["imageUrl"], image);
    assert_eq!(red["product"]["seller"]["id"], "acme");
    assert_eq!(operator.sku("blue").await["price"], LIST_PRICE);

    let cleared = kettle(json!({ "specs": null }), json!({ "imageUrl": null, "sellerId": null }));
    service.upsert_products(cleared).await.accepted();
    let red = operator.sku("red").await;
    assert_eq!(red["specs"], json!([]));
    assert_eq!(red["product"], json!({ "id": "kettle", "name": "kettle", "imageUrl": null, "seller": null }));
}

#[tokio::test]
async fn a_sku_never_moves_to_another_product() {
    let shop = Shop::open().await;
    shop.fill_catalogue().await;

    let response = shop.service().upsert_products(json!([product_input("lamp", &["toaster"])])).await;

    assert_eq!(response.problems(), ["INVALID input.0.skus.0.id"]);
    assert_eq!(shop.operator().sku("toaster").await["product"]["id"], "toaster");
}

#[tokio::test]
async fn two_products_claiming_a_new_sku_at_once_cannot_both_have_it() {
    let shop = Shop::open().await;
    let service = shop.service();

    for round in 0..10 {
        let sku = format!("sku-{round}");
        let claim = async |product| service.upsert_products(json!([product_input(product, &[&sku])])).await;
        let (first, second) = tokio::join!(claim("first"), claim("second"));

        assert_eq!(count_outcomes([&first, &second]), counts([("OK", 1), ("INVALID", 1)]));
        let winner = if first.outcome() == "OK" { "first" } else { "second" };
        assert_eq!(shop.operator().sku(&sku).await["product"]["id"], winner);
    }
}

#[tokio::test]
async fn a_higher_catalog_price_or_stock_does_not_change_a_good_that_is_on_sale() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).set_up(&shop).await;
    shop.shopper("ann").buy(&sale.good, 1).await.accepted();

    let sku = json!({ "id": "sku-0-0", "price": "150.00", "stock": 2 * SKU_STOCK });
    shop.service().upsert_products(json!([product_of("product-0", json!([sku]))])).await.accepted();

    let good = shop.visitor().good(&sale.good).await;
    assert_eq!((good["price"].text(), good["originalPrice"].text()), (SALE_PRICE, LIST_PRICE));
    assert_eq!(shop.visitor().stock(&sale.good).await, [4, 1, 0]);
    assert_eq!(shop.shopper("bob").buy(&sale.good, 1).await.accepted()["unitPrice"], SALE_PRICE);
}

#[tokio::test]
async fn prices_are_exact_and_never_rounded() {
    let shop = Shop::open().await;
    let set_price =
        async |price| shop.service().upsert_products(json!([product_of("tea", json!([priced("tea", price)]))])).await;

    for (sent, shown) in
        [("9.9", "9.90"), ("0", "0.00"), ("12", "12.00"), ("1.500", "1.50"), ("99999999.99", "99999999.99")]
    {
        set_price(sent).await.accepted();
        assert_eq!(shop.operator().sku("tea").await["price"], shown);
    }
    for sent in ["-0.01", "9.999", "0.001", "79228162514264337593543950335"] {
        assert_eq!(set_price(sent).await.problems(), ["INVALID input.0.skus.0.price"], "{sent}");
    }
}

#[tokio::test]
async fn a_price_that_is_no_exact_number_is_refused() {
    let shop = Shop::open().await;
    let upsert = "mutation($input: [ProductInput!]!) { productsUpsert(input: $input) { count } }";

    // A JSON float has been through binary, and a parser would round the last one to 1.
    for price in [json!(9.9), json!("NaN"), json!("9,90"), json!(""), json!("1.00000000000000000000000000000001")] {
        let input = json!([product_of("tea", json!([priced("tea", price.clone())]))]);
        assert_eq!(shop.service().send(upsert, json!({ "input": input })).await.code(), "BAD_REQUEST", "{price}");
    }
    assert_eq!(shop.operator().sku("tea").await, Value::Null);
}

#[tokio::test]
async fn amounts_have_the_decimals_of_the_currency() {
    for (currency, sent, shown, too_fine) in [("JPY", "990", "990", "990.5"), ("KWD", "9.9", "9.900", "9.9001")] {
        let shop = Shop::open_with(&[("DOORBUSTER_CURRENCY", currency)]).await;
        let tea = |price| json!([product_of("tea", json!([priced("tea", price)]))]);

        shop.service().upsert_products(tea(sent)).await.accepted();

        assert_eq!(shop.service().upsert_products(tea(too_fine)).await.outcome(), "INVALID");
        assert_eq!(shop.operator().sku("tea").await["price"], shown);
    }
}
