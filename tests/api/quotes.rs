//! What a cart costs.

use crate::support::*;

const SKU: &str = "sku-0-0";
const SIBLING: &str = "sku-0-1";

#[tokio::test]
async fn a_quote_adds_up_its_lines_and_holds_nothing() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).limit(3).set_up(&shop).await;
    shop.fill_catalogue().await;
    let opted_out = with(line(SKU, 1), json!({ "usePromotion": false }));

    let quote = shop
        .visitor()
        .quote(json!([line(SKU, 3), opted_out, line("lamp", 2), line("nothing", 1), line("lamp", 0)]))
        .await;

    let lines = quote["lines"].items();
    let totals: Vec<_> = lines.iter().map(|line| (line["total"].as_str(), line["notice"]["code"].as_str())).collect();
    assert_eq!(
        totals,
        [
            (Some("29.70"), None),
            (Some("100.00"), None),
            (Some("200.00"), None),
            (None, Some("NOT_FOUND")),
            (None, Some("INVALID"))
        ]
    );
    assert_eq!(quote["total"], "329.70");
    assert_eq!([&lines[0]["promotionGood"]["id"], &lines[1]["promotionGood"]], [&json!(sale.good), &Value::Null]);
    assert_eq!(shop.visitor().stock(&sale.good).await, [5, 0, 0]);
    assert_eq!(shop.visitor().quote(json!([])).await["total"], "0.00");
}

#[tokio::test]
async fn lines_share_a_products_allowance_and_a_goods_stock() {
    let shop = Shop::open().await;
    let sale = Sale::of(3).limit(4).skus_per_product(2).set_up(&shop).await;
    let cart = json!([line(SKU, 2), line(SKU, 2), line(SIBLING, 3), line(SIBLING, 2)]);

    let expected = [SALE_PRICE, "100.00 SOLD_OUT", "100.00 LIMIT_REACHED", SALE_PRICE];
    assert_eq!(shop.visitor().quoted(cart).await, expected);

    let ann = shop.shopper("ann");
    shop.service().confirm(&ann.buy(&sale.goods[1], 3).await.accepted().id()).await.accepted();
    assert_eq!(ann.quoted(json!([line(SKU, 2), line(SKU, 1)])).await, ["100.00 LIMIT_REACHED", SALE_PRICE]);
    assert_eq!(shop.visitor().quoted(json!([line(SKU, 2), line(SIBLING, 1)])).await, [SALE_PRICE, "100.00 SOLD_OUT"]);
}

#[tokio::test]
async fn a_shoppers_hold_keeps_its_price_through_a_sell_out_and_the_end_until_it_lapses() {
    let mut shop = Shop::open().await;
    let sale = Sale::of(2).limit(3).hold_seconds(7_200).set_up(&shop).await;
    let ann = shop.shopper("ann");
    ann.buy(&sale.good, 1).await.accepted();
    assert_eq!(ann.quoted(json!([line(SKU, 2)])).await, [SALE_PRICE]);
    shop.shopper("bob").buy(&sale.good, 1).await.accepted();

    assert_eq!(ann.quoted(json!([line(SKU, 1), line(SKU, 1)])).await, [SALE_PRICE, "100.00 SOLD_OUT"]);
    let on_her_behalf = [("lines", "[CartLineInput!]!", json!([line(SKU, 1)])), ("shopperId", "ID", json!("ann"))];
    assert_eq!(shop.service().query("cartQuote", &on_her_behalf, "total").await["total"], SALE_PRICE);
    let (query, variables) = operation("query", "cartQuote", &on_her_behalf, "total");
    assert_eq!(shop.shopper("bob").send(&query, variables).await.code(), "FORBIDDEN");

    shop.travel_to(at(TODAY, "12:15:00")).await;
    assert_eq!(ann.quote(json!([line(SKU, 1)])).await["lines"][0]["promotionGood"]["id"], sale.good);
    assert_eq!([ann.price_of(SKU).await, shop.visitor().price_of(SKU).await], [SALE_PRICE, LIST_PRICE]);
    shop.travel_to(at(TODAY, "12:45:00")).await;
    assert_eq!(ann.price_of(SKU).await, LIST_PRICE);
}

#[tokio::test]
async fn a_warm_quote_costs_a_visitor_no_sql_and_a_shopper_one_statement() {
    let mut shop = Shop::prepare().await;
    let proxy = shop.proxy_database().await;
    shop.add_node().await;
    let sale = Sale::of(5).products(20).set_up(&shop).await;
    let cart: Value = (0..20).map(|product| line(&format!("sku-{product}-0"), 1)).collect();
    shop.visitor().quote(cart.clone()).await;
    shop.shopper("bob").buy(&sale.good, 1).await.accepted();

    for (caller, statements) in [(shop.visitor(), 0), (shop.shopper("ann"), 1)] {
        // On a busy machine a node's trust in Redis can lapse for a moment.
        wait_until(statements, async || proxy.statements_during(caller.quote(cart.clone())).await.len()).await;
    }
    assert_eq!(shop.visitor().quote(cart).await["lines"][0]["promotionGood"]["remaining"], 4);
}

#[tokio::test]
async fn a_cart_has_200_lines_at_most() {
    let shop = Shop::open().await;
    shop.fill_catalogue().await;
    let cart = |lines| {
        operation("query", "cartQuote", &[("lines", "[CartLineInput!]!", json!(vec![line("lamp", 1); lines]))], "total")
    };

    let ((query, full), (_, overfull)) = (cart(200), cart(201));

    assert_eq!(shop.visitor().execute_query(&query, full).await["total"], "20000.00");
    assert_eq!(shop.visitor().send(&query, overfull).await.code(), "BAD_REQUEST");
}
