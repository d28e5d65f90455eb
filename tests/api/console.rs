//! The console: its page and libraries, its sign-in links, and the Node.js tests in `console/checks`.

use std::process::Command;

use reqwest::Method;

use crate::support::*;

const CONSOLE_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/console");

fn build_node_command(arguments: &[&str]) -> Command {
    let mut node = Command::new("node");
    node.args(arguments).current_dir(CONSOLE_DIRECTORY);
    node
}

/// The script starts its own nodes with the shop's settings, since it moves the clock between its steps.
#[tokio::test]
async fn an_operator_and_a_seller_run_a_whole_sale_in_a_browser() {
    let mut shop = Shop::prepare().await;
    shop.set("DOORBUSTER_CONSOLE_ASSETS", &format!("{CONSOLE_DIRECTORY}/node_modules"));
    let doorbuster = shop.command(&[]);
    let mut node = build_node_command(&["checks/browser/run.js"]);
    node.arg(doorbuster.get_program());
    for (name, value) in doorbuster.get_envs() {
        match value {
            Some(value) => node.env(name, value),
            None => node.env_remove(name),
        };
    }

    print!("{}", tokio::task::spawn_blocking(move || run_command(&mut node)).await.unwrap());
}

#[test]
fn the_documents_match_the_schema_and_the_unit_tests_pass() {
    let output = run_command(&mut build_node_command(&["--test", "--test-reporter=tap", "checks/*.test.js"]));

    assert!(output.contains("every operation is valid"), "{output}");
}

#[tokio::test]
async fn the_page_pins_its_libraries_and_allows_no_other_script() {
    let mut shop = Shop::open().await;

    let response = shop.visitor().request(Method::GET, "/console/").send().await.unwrap();

    assert_eq!(response.url().path(), "/console");
    let policy = response.headers()["content-security-policy"].to_str().unwrap().to_owned();
    let html = response.text().await.unwrap();
    assert!(policy.starts_with("default-src 'none';") && !policy.contains("unsafe"), "{policy}");
    let libraries = std::fs::read(format!("{CONSOLE_DIRECTORY}/libraries.json")).unwrap();
    let libraries: Value = serde_json::from_slice(&libraries).unwrap();
    let cdn_urls: Vec<_> = policy.split([' ', ';']).filter(|source| source.starts_with("https://")).collect();
    assert_eq!(cdn_urls.len(), libraries.items().len(), "{policy}");
    for library in libraries.items() {
        let url = cdn_urls.iter().find(|url| url.ends_with(library["file"].text())).unwrap();
        assert!(url.contains(&format!("/{}@", library["package"].text())), "{url}");
        assert!(html.contains(&format!(r#""{url}" integrity="{}""#, library["integrity"].text())), "{html}");
    }

    let assets = tempfile::tempdir().unwrap();
    let library = &libraries[0];
    let path = assets.path().join(library["package"].text()).join(library["file"].text());
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, "// Another version.").unwrap();
    shop.set("DOORBUSTER_CONSOLE_ASSETS", assets.path().to_str().unwrap());
    let log = shop.try_add_node().await.err().unwrap();
    assert!(log.contains("DOORBUSTER_CONSOLE_ASSETS") && log.contains("libraries.json pins sha384-"), "{log}");
}

#[tokio::test]
async fn dev_prints_sign_in_links_and_its_crowd_pays_for_orders() {
    let directory = tempfile::tempdir().unwrap();

    let dev = Dev::start(directory.path(), TODAY, &["--crowd"]);

    for role in ["operator", "seller"] {
        let expected = format!("http://{}/console#token={}", dev.address(), dev.printed[role]);
        assert_eq!(dev.printed[&format!("{role}-console")], expected);
    }
    let operator = dev.client("operator");
    let has_paid_order = async || {
        let board = operator.call(r#"{ board(channel: "crowd") { id } }"#, json!({})).await.unwrap();
        let report = "query($id: ID!) { report(activityId: $id) { paidOrders } }";
        !board.is_null()
            && operator.call(report, json!({ "id": board["id"] })).await.unwrap()["paidOrders"].as_i64() > Some(0)
    };
    wait_until(true, has_paid_order).await;
}
