//! `doorbuster dev`, and the playground under it and under `serve`.

use std::fs::File;
use std::path::Path;
use std::process::Command;

use nix::sys::signal::Signal;

use crate::support::*;

impl Dev {
    /// Buys the board's first good, and returns the day of its sale and what remains.
    async fn buy(&self, key: &str) -> (Value, Value) {
        let shopper = self.client("shopper");
        let board = "{ board { day ranges { promotionGoods { nodes { id } } } } }";
        let board = shopper.call(board, json!({})).await.unwrap();
        let buy = "mutation($input: OrderPlaceInput!) {
            orderPlace(input: $input) { order { promotionGood { remaining } } userErrors { message } }
        }";
        let good = &board["ranges"][0]["promotionGoods"]["nodes"][0];
        let input = json!({ "promotionGoodId": good["id"], "idempotencyKey": key });
        let bought = shopper.call(buy, json!({ "input": input })).await.unwrap();
        let remaining = &bought["order"]["promotionGood"]["remaining"];
        (board["day"].clone(), remaining.clone())
    }
}

#[test]
fn a_new_user_buys_in_a_browser_and_sees_the_stock_move() {
    let assets = format!("{PLAYGROUND}/node_modules");
    assert!(Path::new(&assets).is_dir(), "scripts/test installs {assets}");
    let directory = tempfile::tempdir().unwrap();
    let dev = Dev::start(directory.path(), TODAY, &["--graphiql-assets", &assets]);

    let browser = Command::new("node")
        .args(["walk-through.js", &dev.printed["playground"]])
        .current_dir(PLAYGROUND)
        .output()
        .unwrap();

    let complaint = String::from_utf8_lossy(&browser.stderr);
    assert!(browser.status.success(), "{complaint}");
}

#[tokio::test]
async fn dev_keeps_its_data_and_has_a_sale_running_on_every_day() {
    let directory = tempfile::tempdir().unwrap();
    let (announced_day, day_after) = (TOMORROW, "2031-11-13");

    let dev = Dev::start(directory.path(), TODAY, &[]);
    assert_eq!(dev.buy("first").await, (json!(TODAY), json!(499)));
    for (channel, expected) in [("default", ["All day", "Evening"]), ("app", ["72 hours", "Night owls"])] {
        let selection = "ranges { name promotionGoods { nodes { id } } }";
        let board = dev.caller("visitor").query("board", &[("channel", "String!", json!(channel))], selection).await;
        let ranges = board["ranges"].items();
        assert_eq!([&ranges[0]["name"], &ranges[ranges.len() - 1]["name"]], expected);
        assert!(ranges.iter().all(|range| !range["promotionGoods"].items().is_empty()), "{board}");
    }
    let announced = json!({ "name": "Mine", "day": announced_day, "ranges": [{ "hour": 0 }] });
    let operator = dev.client("operator");
    operator.release_activity(announced).await.unwrap();
    drop(dev);

    for (day, remaining) in [(TODAY, 498), (announced_day, 499), (day_after, 499)] {
        let dev = Dev::start(directory.path(), day, &[]);
        assert_eq!(dev.buy("later").await, (json!(day), json!(remaining)));
    }
}

#[tokio::test]
async fn dev_stops_its_servers_when_it_stops() {
    let directory = tempfile::tempdir().unwrap();
    let mut dev = Dev::start(directory.path(), TODAY, &[]);
    // Each server holds the lock on its directory until its last process has ended.
    let running = || {
        ["postgres", "redis"].map(|server| {
            let data = File::open(directory.path().join(".doorbuster").join(server)).unwrap();
            data.try_lock().is_err()
        })
    };
    assert_eq!(running(), [true, true]);

    dev.process.signal(Signal::SIGINT);

    let succeeded = async || dev.process.exit_status().map(|status| status.success());
    wait_until(Some(true), succeeded).await;
    assert_eq!(running(), [false, false]);
}

#[tokio::test]
async fn under_serve_the_tabs_carry_no_tokens_and_the_libraries_are_pinned() {
    let shop = Shop::open().await;

    let tabs = shop.visitor().get("/graphiql/tabs.json").await.body;
    let page = shop.visitor().request(reqwest::Method::GET, "/graphiql");
    let page = page.send().await.unwrap().text().await.unwrap();

    let tabs = tabs.as_array().unwrap();
    assert!(!tabs.is_empty() && tabs.iter().all(|tab| tab["token"].is_null()));
    assert!(page.contains(r#"/graphiql@4.1.2/graphiql.min.js" integrity="sha384-"#));
    assert_eq!(page.matches("https://").count(), page.matches("integrity=").count());
}

#[tokio::test]
async fn an_assets_folder_without_the_libraries_is_refused_at_the_start() {
    let mut shop = Shop::prepare().await;
    let empty = tempfile::tempdir().unwrap();
    shop.set("DOORBUSTER_GRAPHIQL_ASSETS", empty.path().to_str().unwrap());

    let rejection = shop.try_add_node().await.err().unwrap();

    assert!(rejection.contains("DOORBUSTER_GRAPHIQL_ASSETS"), "{rejection}");
}
