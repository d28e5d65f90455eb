//! Pages, the number of SQL statements behind them, and the cache in front of them.

use futures_util::future::join_all;

use crate::support::*;

const GOOD_WITH_RELATIONS: &str =
    "id remaining range { id hour } sku { id price product { id name seller { id name } } }";

async fn shop_behind_proxy() -> (Shop, Proxy) {
    let mut shop = Shop::prepare().await;
    let proxy = shop.proxy_database().await;
    // The driver looks up types once on each connection. With one connection, a first read gets that out of the way.
    shop.set("DOORBUSTER_DATABASE_CONNECTIONS", "1");
    shop.add_node().await;
    (shop, proxy)
}

/// Reads a page of 1 and a page of 100. `path` leads from the root field to the connection.
async fn assert_same_statements_for_1_and_100(client: &Client, proxy: &Proxy, field: &str, path: &str) {
    let query = format!("query($first: Int) {{ page: {field} }}");
    let read = async |first: usize| {
        // Lets the snapshots of the previous read expire.
        sleep_ms(260).await;
        let reply = client.send(&query, json!({ "first": first })).await;
        assert_eq!(reply.data()["page"].pointer(path).unwrap().items().len(), first);
    };
    read(2).await;

    // On a slow machine a snapshot can expire during a read, which repeats its statement.
    let count_extra_statements = async || {
        let for_one = proxy.statements_during(read(1)).await;
        let for_hundred = proxy.statements_during(read(100)).await;
        assert!(!for_one.is_empty(), "the proxy saw no statement");
        for_hundred.len().abs_diff(for_one.len())
    };
    wait_until(0, count_extra_statements).await;
}

#[tokio::test]
async fn a_page_of_100_goods_takes_as_many_statements_as_a_page_of_1() {
    let (shop, proxy) = shop_behind_proxy().await;
    let sale = Sale::of(5).products(100).set_up(&shop).await;

    let goods = format!("promotionGoods(first: $first) {{ nodes {{ {GOOD_WITH_RELATIONS} }} }}");
    let field = format!(r#"activity(id: "{}") {{ ranges {{ {goods} }} }}"#, sale.activity);

    assert_same_statements_for_1_and_100(&shop.visitor(), &proxy, &field, "/ranges/0/promotionGoods").await;
}

#[tokio::test]
async fn pages_of_100_applications_orders_and_activities_take_as_many_statements_as_pages_of_1() {
    let (shop, proxy) = shop_behind_proxy().await;
    let sale = Sale::of(5).products(100).set_up(&shop).await;
    let (ann, operator) = (shop.shopper("ann"), shop.operator());
    for goods in sale.goods.chunks(10) {
        join_all(goods.iter().map(|good| ann.buy(good, 1))).await;
    }
    for day in chrono::NaiveDate::from_ymd_opt(2032, 1, 1).unwrap().iter_days().take(99) {
        operator.announce_activity(activity_input(&day.to_string())).await.accepted();
    }
    let good = format!("promotionGood {{ {GOOD_WITH_RELATIONS} }}");

    for field in [
        format!(r#"applications(activityId: "{}", first: $first) {{ nodes {{ seller {{ name }} range {{ hour }} sku {{ id }} {good} }} }}"#, sale.activity),
        format!("orders(first: $first) {{ nodes {{ {good} }} }}"),
        "activities(first: $first) { nodes { sellers(first: 1) { pageInfo { hasNextPage } } ranges { promotionGoods(first: 1) { nodes { id } } } } }".to_owned(),
    ] {
        assert_same_statements_for_1_and_100(&operator, &proxy, &field, "").await;
    }
}

#[tokio::test]
async fn every_connection_pages_through_all_its_nodes_once() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).products(7).set_up(&shop).await;
    let operator = shop.operator();
    for (index, good) in sale.goods.iter().enumerate() {
        shop.shopper("ann").buy(good, 1).await.accepted();
        if index > 0 {
            operator.draft_activity(activity_input(&format!("2031-12-0{index}"))).await.accepted();
        }
    }
    let (id, page) = (&sale.activity, format!("first: 3, after: $after) {{ nodes {{ id }} {PAGE_INFO} }}"));

    for (field, path) in [
        (format!("activities({page}"), ""),
        (format!("orders({page}"), ""),
        (format!(r#"applications(activityId: "{id}", {page}"#), ""),
        (format!("board {{ sellers({page} }}"), "/sellers"),
        (format!("board {{ ranges {{ promotionGoods({page} }} }}"), "/ranges/0/promotionGoods"),
    ] {
        let nodes = operator.all_pages(&format!("query($after: String) {{ {field} }}"), json!({}), path).await;

        let distinct: std::collections::BTreeSet<String> = nodes.iter().map(Json::id).collect();
        assert_eq!((nodes.len(), distinct.len()), (7, 7), "{field}");
    }
}

#[tokio::test]
async fn a_cursor_keeps_its_place_when_earlier_nodes_go() {
    let shop = Shop::open().await;
    let operator = shop.operator();
    for day in 1..=4 {
        operator.draft_activity(activity_input(&format!("2031-12-0{day}"))).await.accepted();
    }
    let query = format!(
        "query($after: String) {{ activities(first: 2, after: $after) {{ edges {{ cursor node {{ id }} }} nodes {{ id }} {PAGE_INFO} }} }}"
    );
    let all = operator.activities(None).await.ids();
    let first = operator.execute_query(&query, json!({})).await;
    assert_eq!(first["edges"][1]["cursor"], first["pageInfo"]["endCursor"]);

    operator.delete_activity(&first["edges"][1]["node"].id()).await.accepted();
    let second = operator.execute_query(&query, json!({ "after": first["pageInfo"]["endCursor"] })).await;

    assert_eq!(second.ids(), all[2..]);
    assert_eq!(second["pageInfo"]["hasNextPage"], false);
}

#[tokio::test]
async fn a_page_holds_20_by_default_and_100_at_most() {
    let shop = Shop::open().await;
    Sale::of(5).products(101).set_up(&shop).await;
    let visitor = shop.visitor();
    let page = async |variables| {
        let query =
            "query($first: Int, $after: String) { board { sellers(first: $first, after: $after) { nodes { id } } } }";
        visitor.send(query, variables).await
    };

    assert_eq!(page(json!({})).await.field()["sellers"].items().len(), 20);
    assert_eq!(page(json!({ "first": 100 })).await.field()["sellers"].items().len(), 100);
    for bad in [
        json!({ "first": 101 }),
        json!({ "first": -1 }),
        json!({ "first": i32::MAX }),
        json!({ "after": "not a cursor" }),
    ] {
        assert_eq!(page(bad.clone()).await.code(), "BAD_REQUEST", "{bad}");
    }
}

#[tokio::test]
async fn ids_that_name_nothing_read_as_null() {
    let shop = Shop::open().await;

    for field in ["activity", "promotionGood", "sku", "order"] {
        for id in ["", "12345", "-1", "99999999999999999999999", "1-1", "茶"] {
            assert_eq!(shop.operator().read(field, id, "id").await, Value::Null, "{field} {id:?}");
        }
    }
    let with_nul = shop.operator().send(r#"{ sku(id: "a\u0000b") { id } }"#, json!({})).await;
    assert_eq!(with_nul.code(), "BAD_REQUEST");
}

#[tokio::test]
async fn a_crowd_reading_the_board_shares_one_answer() {
    let (shop, proxy) = shop_behind_proxy().await;
    Sale::of(5).set_up(&shop).await;
    let visitor = shop.visitor();
    let for_one = proxy.statements_during(visitor.board(None)).await.len();

    let started = std::time::Instant::now();
    let for_crowd = proxy.statements_during(join_all((0..100).map(|_| visitor.board(None)))).await.len();

    let lifetimes = started.elapsed().as_millis() as usize / 250 + 2;
    assert!(for_one > 0 && for_crowd <= for_one * lifetimes, "{for_crowd} statements, {for_one} for one reader");
}

#[tokio::test]
async fn a_cached_board_is_at_most_250_ms_behind_another_node() {
    let mut shop = Shop::open().await;
    let other_node = shop.add_node().await;
    let sale = Sale::of(5).set_up(&shop).await;
    let visitor = shop.visitor().via(&other_node);
    let remaining = async || visitor.board(None).await["ranges"][0]["promotionGoods"]["nodes"][0]["remaining"].number();
    assert_eq!(remaining().await, 5);

    shop.shopper("ann").buy(&sale.good, 1).await.accepted();
    sleep_ms(260).await;

    assert_eq!(remaining().await, 4);
}

#[tokio::test]
async fn a_cached_board_never_outlasts_its_day() {
    let mut shop = Shop::open().await;
    Sale::of(5).set_up(&shop).await;
    let next = Sale::of(5).day(TOMORROW).set_up(&shop).await;
    let midnight = at(TOMORROW, "00:00:00");
    shop.travel_to(midnight - chrono::TimeDelta::milliseconds(1500)).await;

    shop.sleep_until(midnight - chrono::TimeDelta::milliseconds(100)).await;
    shop.visitor().board(None).await;
    shop.sleep_until(midnight).await;

    assert_eq!(shop.visitor().board(None).await.id(), next.activity);
}

#[tokio::test]
async fn an_answer_that_depends_on_the_caller_or_the_time_is_never_stored() {
    let shop = Shop::open().await;
    let ann = shop.shopper("ann");
    let time = "{ shop { now timeZone currency } }";

    for query in [time, "{ orders { nodes { id } } }"] {
        assert_eq!(ann.send(query, json!({})).await.header("cache-control"), "private, no-store", "{query}");
    }

    let first = ann.execute_query(time, json!({})).await;
    sleep_ms(5).await;
    assert!(ann.execute_query(time, json!({})).await["now"].instant() > first["now"].instant());
    assert_eq!((first["timeZone"].text(), first["currency"].text()), (TIME_ZONE, "CNY"));
}

#[tokio::test]
async fn a_crowd_that_is_too_early_or_too_late_costs_few_statements() {
    let (shop, proxy) = shop_behind_proxy().await;
    let sold_out = Sale::of(1).set_up(&shop).await;
    let not_started = Sale::of(1).day(TOMORROW).set_up(&shop).await;
    shop.shopper("ann").buy(&sold_out.good, 1).await.accepted();

    for (sale, rejection) in [(sold_out, "SOLD_OUT"), (not_started, "NOT_STARTED")] {
        let one_after_another = async {
            for n in 0..200 {
                assert_eq!(shop.shopper(&format!("shopper-{n}")).buy(&sale.good, 1).await.outcome(), rejection);
            }
        };
        let started = std::time::Instant::now();
        let statements = proxy.statements_of_during("doorbuster-writer", one_after_another).await.len();

        // A few statements renew the view each time it has grown old.
        let lifetimes = started.elapsed().as_millis() as usize / 200 + 1;
        assert!(statements <= 8 * lifetimes, "{statements} statements for 200 times {rejection}");
    }
}
