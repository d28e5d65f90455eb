//! The example storefront, in a real browser. The test cases are in playground/checks/storefront.

use crate::support::*;

/// The script starts the node itself, because it restarts it to advance the clock.
#[tokio::test]
async fn the_storefront_passes_its_browser_tests() {
    let mut shop = Shop::prepare().await;
    shop.set("DOORBUSTER_TIME_ZONE", "UTC");
    shop.set("DOORBUSTER_CURRENCY", "USD");
    let serve = shop.command(&["serve"]);
    let mut script = build_script_command("storefront/main.ts", &[]);
    script.env("DOORBUSTER_BINARY", serve.get_program());
    for (name, value) in serve.get_envs() {
        match value {
            Some(value) => script.env(name, value),
            None => script.env_remove(name),
        };
    }

    run_command(&mut script);
}
