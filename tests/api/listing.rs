//! Searching and sorting a range's goods, and its tag counts.

use std::cmp::Reverse;

use rust_decimal::Decimal;

use crate::imports::post_import;
use crate::support::*;

/// Each good's SKU, name, catalog price, flash price and tags.
const GOODS: [(&str, &str, &str, &str, &[&str]); 6] = [
    ("kettle", "Steel Kettle", "100", "80", &["home", "kitchen"]),
    ("phone", "智能手机 100%", "900", "450", &["tech"]),
    ("lamp", "Desk lamp", "40", "20", &["home"]),
    ("sample", "Free sample", "0", "0", &[]),
    ("teapot", "Teapot and KETTLE", "100", "20", &["home office", "kitchen"]),
    ("mug", "Mug", "30", "29", &["home"]),
];

struct Fixture {
    shop: Shop,
    activity: String,
    goods: Vec<String>,
}

impl Fixture {
    async fn create(day: &str) -> Self {
        let shop = Shop::open().await;
        shop.add_sellers(&["acme"]).await;
        let products = GOODS.map(|(id, name, price, ..)| {
            let sku = with(sku_input(id), json!({ "price": price }));
            json!({ "id": id, "name": name, "sellerId": (id == "lamp").then_some("acme"), "skus": [sku] })
        });
        shop.service().upsert_products(json!(products)).await.accepted();
        let activity = shop.operator().announce_activity(activity_input(day)).await.accepted().id();
        let applications = GOODS.map(|(id, _, _, price, tags)| {
            with(application_input(id), json!({ "price": price, "tags": tags, "limitPerShopper": 5 }))
        });
        let goods = shop.put_on_sale(&activity, json!(applications)).await;
        Self { shop, activity, goods }
    }

    /// Reads every page of two goods of the range at `range_index`.
    async fn list_goods(&self, range_index: usize, arguments: &str) -> Vec<Value> {
        let query = format!(
            "query($id: ID!, $after: String) {{ activity(id: $id) {{ ranges {{
                promotionGoods(first: 2, after: $after {arguments}) {{
                    nodes {{ sku {{ id }} price originalPrice position }} {PAGE_INFO}
                }}
            }} }} }}"
        );
        let path = format!("/ranges/{range_index}/promotionGoods");
        self.shop.visitor().all_pages(&query, json!({ "id": self.activity }), &path).await
    }

    async fn list_skus(&self, arguments: &str) -> Vec<String> {
        self.list_goods(0, arguments).await.iter().map(|good| good["sku"].id()).collect()
    }

    async fn list_tags(&self, client: Client) -> Vec<String> {
        let activity = client.read("activity", &self.activity, "ranges { tags { name count } }").await;
        let tags = activity["ranges"][0]["tags"].items().iter();
        tags.map(|tag| format!("{} {}", tag["name"].text(), tag["count"])).collect()
    }

    async fn set_positions(&self, positions: &[(&str, Option<i32>)]) -> Value {
        let input = positions.iter().map(|(id, position)| json!({ "promotionGoodId": id, "position": position }));
        let arguments = [("input", "[PromotionGoodPositionInput!]!", input.collect())];
        self.shop.operator().mutate("promotionGoodPositionsSet", &arguments, "count").await
    }
}

#[tokio::test]
async fn a_search_matches_any_substring_of_a_name_and_only_whole_tags() {
    let fixture = Fixture::create(TODAY).await;

    for (arguments, expected) in [
        (r#"search: "KeTTle""#, &["kettle", "teapot"][..]),
        (r#"search: "手机""#, &["phone"]),
        (r#"search: "%""#, &["phone"]),
        (r#"search: "lampfree""#, &[]),
        (r#"search: """#, &["kettle", "phone", "lamp", "sample", "teapot", "mug"]),
        (r#"tag: "home""#, &["kettle", "lamp", "mug"]),
        (r#"tag: "hom""#, &[]),
        (r#"tag: """#, &[]),
        (r#"tag: "home\u0001kitchen""#, &[]),
        (r#"tag: "home", search: "m""#, &["lamp", "mug"]),
        (r#"tag: "home", sellerId: "acme""#, &["lamp"]),
        (r#"tag: "home", inStock: false"#, &[]),
        (r#"tag: "home", sort: PRICE_ASC"#, &["lamp", "mug", "kettle"]),
    ] {
        assert_eq!(fixture.list_skus(arguments).await, expected, "{arguments}");
    }
}

#[tokio::test]
async fn searches_and_tag_counts_follow_approvals_and_corrections() {
    let fixture = Fixture::create(TOMORROW).await;
    let shop = &fixture.shop;
    assert_eq!(fixture.list_skus(r#"tag: "tech""#).await, ["phone"]);
    assert_eq!(fixture.list_tags(shop.visitor()).await, ["home 3", "kitchen 2", "home office 1", "tech 1"]);

    shop.update_sku("cable", json!({})).await;
    shop.put_on_sale(&fixture.activity, json!([with(application_input("cable"), json!({ "tags": ["tech"] }))])).await;
    assert_eq!(fixture.list_skus(r#"tag: "tech""#).await, ["phone", "cable"]);

    let schedule = "SKU ID,Hour,Tags\nkettle,10,tech\nphone,14,tech\n";
    let import =
        post_import(&shop.operator(), &format!("kind=SCHEDULE&activityId={}", fixture.activity), schedule).await;
    let import = import.body.id();
    wait_until("SUCCEEDED", async || shop.operator().read("import", &import, "status").await["status"].clone()).await;

    wait_until(["kettle", "cable"], async || fixture.list_skus(r#"tag: "tech""#).await).await;
    assert_eq!(fixture.list_skus(r#"tag: "home""#).await, ["lamp", "mug"]);
    assert_eq!(fixture.list_goods(1, r#"tag: "tech""#).await[0]["sku"]["id"], "phone");
    let expected = ["home 2", "tech 2", "home office 1", "kitchen 1"];
    wait_until(expected, async || fixture.list_tags(shop.visitor()).await).await;
}

#[tokio::test]
async fn a_search_continues_past_a_thousand_matches_that_another_filter_rejects() {
    let fixture = Fixture::create(TODAY).await;
    let shop = &fixture.shop;
    let skus: Vec<String> = (0..1_000).map(|index| format!("bulk-{index}")).collect();
    let last_product = with(product_input("bulk-last", &["last"]), json!({ "sellerId": "acme" }));
    shop.service().upsert_products(json!([product_input("bulk", &skus), last_product])).await.accepted();
    shop.put_on_sale(&fixture.activity, skus.iter().map(|sku| application_input(sku)).collect()).await;
    shop.put_on_sale(&fixture.activity, json!([application_input("last")])).await;

    assert_eq!(fixture.list_skus(r#"search: "bulk", sellerId: "acme""#).await, ["last"]);
}

#[tokio::test]
async fn a_stores_goods_can_be_searched_and_sorted() {
    let fixture = Fixture::create(TODAY).await;
    let service = fixture.shop.service();
    service.upsert_sellers(json!([store_input("north")])).await.accepted();
    service.upsert_groups(json!([group_input("chain", &["north"])])).await.accepted();
    service.assort("chain", json!(["phone", "kettle", "mug"]), json!([])).await.accepted();
    service.set_stocks(json!(["phone", "kettle", "mug"].map(|sku| count_input("north", sku, 1)))).await.accepted();

    assert_eq!(fixture.list_skus(r#"sellableBy: "north", sort: PRICE_ASC"#).await, ["mug", "kettle", "phone"]);
    assert_eq!(fixture.list_skus(r#"sellableBy: "north", tag: "home""#).await, ["kettle", "mug"]);
}

#[tokio::test]
async fn tags_are_hidden_with_their_goods_until_the_reveal() {
    let fixture = Fixture::create("2031-11-25").await;
    let shop = &fixture.shop;

    assert_eq!(fixture.list_tags(shop.service()).await.len(), 4);
    assert_eq!(fixture.list_tags(shop.seller("acme")).await, ["home 1"]);
    assert_eq!(fixture.list_tags(shop.visitor()).await, [""; 0]);
    assert_eq!(fixture.list_skus("sort: PRICE_ASC").await, [""; 0]);
}

#[tokio::test]
async fn price_and_discount_sorts_agree_with_the_displayed_prices_before_during_and_after_the_range() {
    let mut fixture = Fixture::create(TOMORROW).await;
    let service = fixture.shop.service();
    let (today, tomorrow, later) = (at(TODAY, "00:00:00"), at(TOMORROW, "00:00:00"), at("2031-12-01", "00:00:00"));
    fixture.shop.update_sku("phone", json!({ "price": "25" })).await;
    let outweighed = json!([rule("1", 1, today, later), rule("22", 2, today, later), rule("90", 2, today, later)]);
    service.set_price_rules("kettle", outweighed).await.accepted();
    service.set_price_rules("mug", json!([rule("5", 1, tomorrow, later)])).await.accepted();
    service.set_price_rules("teapot", json!([rule("2", 1, today, tomorrow)])).await.accepted();
    let parse_field = |good: &Value, field: &str| good[field].text().parse::<Decimal>().unwrap();

    for (now, cheapest_first) in [
        (at(TODAY, "11:00:00"), ["sample", "lamp", "teapot", "kettle", "phone", "mug"]),
        (at(TOMORROW, "11:00:00"), ["sample", "mug", "lamp", "teapot", "kettle", "phone"]),
        (at("2031-11-13", "11:00:00"), ["sample", "lamp", "teapot", "mug", "kettle", "phone"]),
    ] {
        fixture.shop.travel_to(now).await;
        assert_eq!(fixture.list_skus("sort: PRICE_ASC").await, cheapest_first, "{now}");
        let unsorted = fixture.list_goods(0, "").await;

        let mut expected = unsorted.clone();
        expected.sort_by_key(|good| Reverse(parse_field(good, "price")));
        assert_eq!(fixture.list_goods(0, "sort: PRICE_DESC").await, expected, "{now}");
        expected = unsorted;
        expected.sort_by_key(|good| {
            parse_field(good, "price").checked_div(parse_field(good, "originalPrice")).unwrap_or(Decimal::ONE)
        });
        assert_eq!(fixture.list_goods(0, "sort: DISCOUNT_DESC").await, expected, "{now}");
    }
}

#[tokio::test]
async fn the_sold_sort_counts_paid_units_only() {
    let fixture = Fixture::create(TODAY).await;
    let shopper = fixture.shop.shopper("ann");
    for (index, quantity) in [(2, 1), (5, 3), (4, 1)] {
        let order = shopper.buy(&fixture.goods[index], quantity).await.accepted().id();
        fixture.shop.service().confirm(&order).await.accepted();
    }
    shopper.buy(&fixture.goods[1], 5).await.accepted();

    assert_eq!(fixture.list_skus("sort: SOLD_DESC").await, ["mug", "lamp", "teapot", "kettle", "phone", "sample"]);
}

#[tokio::test]
async fn positioned_goods_come_first_and_a_position_can_be_removed() {
    let fixture = Fixture::create(TODAY).await;
    let goods = &fixture.goods;

    let positions = [(&*goods[5], Some(1)), (&goods[4], Some(10)), (&goods[2], Some(10))];
    assert_eq!(fixture.set_positions(&positions).await.accepted(), 3);

    assert_eq!(fixture.list_skus("sort: POSITION").await, ["mug", "lamp", "teapot", "kettle", "phone", "sample"]);
    assert_eq!(fixture.list_skus(r#"sort: POSITION, tag: "home""#).await, ["mug", "lamp", "kettle"]);
    fixture.set_positions(&[(&goods[5], None)]).await.accepted();
    let sorted_goods = fixture.list_goods(0, "sort: POSITION").await;
    let positions: Value = sorted_goods.iter().map(|good| good["position"].clone()).collect();
    assert_eq!(positions, json!([10, 10, null, null, null, null]));
}

#[tokio::test]
async fn invalid_positions_and_cursors_of_another_sort_are_rejected() {
    let fixture = Fixture::create(TODAY).await;
    let (visitor, good) = (fixture.shop.visitor(), &*fixture.goods[5]);

    let rejected = fixture.set_positions(&[(good, Some(1)), (good, Some(-1)), ("999", Some(2))]).await;

    let expected = ["INVALID input.1.position", "INVALID input.1.promotionGoodId", "NOT_FOUND input.2.promotionGoodId"];
    assert_eq!(rejected.problems(), expected);
    assert_eq!(fixture.list_skus("sort: POSITION").await[0], "kettle");
    let query = "query($sort: PromotionGoodSort, $after: String) {
        board { ranges { promotionGoods(sort: $sort, after: $after) { pageInfo { endCursor } } } }
    }";
    let board = visitor.execute_query(query, json!({ "sort": "PRICE_ASC" })).await;
    let cursor = &board["ranges"][0]["promotionGoods"]["pageInfo"]["endCursor"];
    for sort in [json!("POSITION"), Value::Null] {
        assert_eq!(visitor.send(query, json!({ "sort": sort, "after": cursor })).await.code(), "BAD_REQUEST");
    }
}
