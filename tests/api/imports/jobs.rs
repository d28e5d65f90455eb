//! An import as a stored job: progress, crashes and races.

use sqlx::{Connection, PgConnection};

use super::*;

/// More than one chunk, so that some rows are written before others are validated.
const ROWS: i64 = 4_100;

async fn create_large_fixture() -> (ImportFixture, String) {
    let fixture = ImportFixture::with_skus(&[]).await;
    let catalog: String = (0..ROWS).map(|row| format!("\np{row},Pan,s{row},99,10")).collect();
    let import = fixture.import("CATALOG", "", format!("Product ID,Product name,SKU ID,Price,Stock{catalog}")).await;
    assert_outcome(&import, "SUCCEEDED", [ROWS, ROWS, 0, 0]);
    let rows: String = (0..ROWS).map(|row| format!("\ns{row},10,9.90,5")).collect();
    (fixture, format!("SKU ID,Hour,Price,Quantity{rows}"))
}

async fn query_count(sql: &mut PgConnection, query: &'static str) -> i64 {
    sqlx::query_scalar(query).fetch_one(sql).await.unwrap()
}

async fn count_applications_and_goods(shop: &Shop) -> [i64; 2] {
    let sql = &mut shop.sql().await;
    [query_count(sql, "SELECT count(*) FROM applications").await, query_count(sql, "SELECT count(*) FROM goods").await]
}

/// Blocks every insert of an application for `sku` until the connection is closed.
async fn block_application_insert(shop: &Shop, sku: &str) -> PgConnection {
    block_insert(shop, "applications", sku).await
}

async fn block_insert(shop: &Shop, table: &str, sku: &str) -> PgConnection {
    let mut sql = shop.sql().await;
    let barrier = format!(
        "CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0
             AS 'BEGIN PERFORM pg_advisory_xact_lock(7); RETURN NULL; END';
         CREATE TRIGGER barrier AFTER INSERT ON {table} FOR EACH ROW WHEN (NEW.sku_id = '{sku}') EXECUTE FUNCTION wait();
         SELECT pg_advisory_lock(7)"
    );
    sqlx::raw_sql(sqlx::AssertSqlSafe(barrier)).execute(&mut sql).await.unwrap();
    sql
}

async fn wait_for_lock_waiters(sql: &mut PgConnection, waiting: i64) {
    let query = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    wait_until(waiting, async || query_count(sql, query).await).await;
}

#[tokio::test]
async fn a_server_killed_halfway_leaves_nothing_and_the_import_finishes_after_a_restart() {
    let (fixture, schedule) = create_large_fixture().await;
    let shop = &fixture.shop;
    let mut barrier = block_application_insert(shop, &format!("s{}", ROWS - 1)).await;
    let id = fixture.upload("SCHEDULE", "", schedule).await;
    wait_for_lock_waiters(&mut barrier, 1).await;

    shop.node().kill();
    barrier.close().await.unwrap();
    let mut sql = shop.sql().await;
    let others = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE 'doorbuster%'";
    wait_until(0, async || query_count(&mut sql, others).await).await;
    assert_eq!(count_applications_and_goods(shop).await, [0, 0]);

    shop.restart().await;
    assert_outcome(&wait_for_import(shop, &id).await, "SUCCEEDED", [ROWS, ROWS, 0, 0]);
    assert_eq!(count_applications_and_goods(shop).await, [ROWS, ROWS]);
    assert_eq!(query_count(&mut sql, "SELECT count(*) FROM import_files").await, 0);
}

#[tokio::test]
async fn a_bad_last_row_rolls_back_the_rows_that_were_written_before_it() {
    let (fixture, schedule) = create_large_fixture().await;
    let import = fixture.schedule(schedule + "\ntoaster,10,101,5").await;
    assert_outcome(&import, "FAILED", [ROWS + 1, 0, 1, 0]);
    assert_eq!((get_effect_counts(&import), count_applications_and_goods(&fixture.shop).await), ([0; 3], [0; 2]));
}

#[tokio::test]
async fn skus_of_a_product_share_their_limit_however_far_apart_their_rows_are() {
    let (fixture, schedule) = create_large_fixture().await;
    let file = schedule.replacen("Quantity", "Quantity,Limit\nkettle-red,10,9,5,2", 1) + "\nkettle-blue,10,9,5,3";
    let last = format!("{} Limit INVALID", ROWS + 3);
    let dry = fixture.import("SCHEDULE", "&dryRun=true", file).await;
    assert_problems(&dry, &[("2 Limit INVALID", "limit 3"), (&last, "limit 2")]);
}

#[tokio::test]
async fn progress_reaches_another_node_while_purchases_continue() {
    let (mut fixture, schedule) = create_large_fixture().await;
    let sale = Sale::of(5).set_up(&fixture.shop).await;
    let mut barrier = block_application_insert(&fixture.shop, &format!("s{}", ROWS - 1)).await;
    let id = fixture.upload("SCHEDULE", "", schedule).await;
    wait_for_lock_waiters(&mut barrier, 1).await;

    let other = fixture.shop.add_node().await;
    let mut socket = fixture.shop.operator().via(&other).socket().await;
    let watch = "subscription($id: ID!) { importProgress(id: $id) { status rowsRead rowsApplied } }";
    socket.start(watch, json!({ "id": id })).await;
    let mut progress = socket.next().await;
    assert_eq!(progress, json!({ "status": "RUNNING", "rowsRead": ROWS, "rowsApplied": 0 }));
    fixture.shop.shopper("ann").buy(&sale.good, 1).await.accepted();

    barrier.close().await.unwrap();
    while progress["status"] == "RUNNING" {
        progress = socket.next().await;
    }
    assert_eq!(progress, json!({ "status": "SUCCEEDED", "rowsRead": ROWS, "rowsApplied": ROWS }));
    assert_eq!(socket.read().await.unwrap()["type"], "complete");
}

#[tokio::test]
async fn a_good_sells_out_while_a_large_catalog_import_reprices_it() {
    let fixture = ImportFixture::with_skus(&[]).await;
    let sale = Sale::of(1).set_up(&fixture.shop).await;
    let mut barrier = block_insert(&fixture.shop, "sku_announcements", "z0").await;
    let rows: String = (0..ROWS).map(|row| format!("\np{row},Pan,z{row},99,10")).collect();
    let file = format!("Product ID,Product name,SKU ID,Price,Stock\nproduct-0,Pot,sku-0-0,80,10{rows}");
    let id = fixture.upload("CATALOG", "", file).await;
    wait_for_lock_waiters(&mut barrier, 1).await;

    fixture.shop.shopper("ann").buy(&sale.good, 1).await.accepted();
    barrier.close().await.unwrap();
    assert_outcome(&wait_for_import(&fixture.shop, &id).await, "SUCCEEDED", [ROWS + 1, ROWS + 1, 0, 0]);
    wait_until(json!("80.00"), async || {
        fixture.shop.visitor().read("sku", "sku-0-0", "currentPrice").await["currentPrice"].take()
    })
    .await;
}

const TOASTER: &str = "SKU ID,Hour,Price,Quantity\ntoaster,14,1,1";

#[tokio::test]
async fn a_seller_who_races_an_import_and_comes_second_is_rejected() {
    let fixture = ImportFixture::with_skus(&[]).await;
    let mut barrier = block_application_insert(&fixture.shop, "toaster").await;
    let id = fixture.upload("SCHEDULE", "", TOASTER).await;
    wait_for_lock_waiters(&mut barrier, 1).await;
    let seller = fixture.shop.seller("acme");
    let (applied, ()) = tokio::join!(seller.apply(&fixture.activity, json!([application_input("toaster")])), async {
        wait_for_lock_waiters(&mut barrier, 2).await;
        barrier.close().await.unwrap();
    });
    assert_eq!(applied.outcome(), "DUPLICATE_SKU");
    assert_outcome(&wait_for_import(&fixture.shop, &id).await, "SUCCEEDED", [1, 1, 0, 0]);
    assert_eq!(fixture.list_applications().await, ["toaster APPROVED 14 1.00 1 1"]);
}

#[tokio::test]
async fn an_import_that_races_a_seller_and_comes_second_leaves_the_application_alone() {
    let fixture = ImportFixture::with_skus(&[]).await;
    let mut barrier = block_application_insert(&fixture.shop, "toaster").await;
    let seller = fixture.shop.seller("acme");
    let (applied, id) = tokio::join!(seller.apply(&fixture.activity, json!([application_input("toaster")])), async {
        wait_for_lock_waiters(&mut barrier, 1).await;
        let id = fixture.upload("NOMINATIONS", "", TOASTER).await;
        wait_for_lock_waiters(&mut barrier, 2).await;
        barrier.close().await.unwrap();
        id
    });
    applied.accepted();
    assert_problems(&wait_for_import(&fixture.shop, &id).await, &[("2 SKU ID DUPLICATE_SKU", "seller")]);
    assert_eq!(fixture.list_applications().await, ["toaster PENDING 10 9.90 5 1"]);
}

#[tokio::test]
async fn a_correction_whose_range_starts_during_the_import_is_not_applied() {
    let mut fixture = ImportFixture::with_skus(&["a", "b"]).await;
    fixture.schedule("SKU ID,Hour,Price,Quantity\na,10,9.90,5").await;
    let mut barrier = block_application_insert(&fixture.shop, "b").await;
    fixture.shop.travel_to(at(TOMORROW, "09:59:45")).await;
    let id = fixture.upload("SCHEDULE", "", "SKU ID,Hour,Price,Quantity\na,10,1,5\nb,14,1,5").await;
    wait_for_lock_waiters(&mut barrier, 1).await;
    fixture.shop.sleep_until(at(TOMORROW, "10:00:00")).await;
    barrier.close().await.unwrap();

    assert_problems(&wait_for_import(&fixture.shop, &id).await, &[("2 SKU ID ACTIVITY_STARTED", "started")]);
    assert_eq!(fixture.list_applications().await, ["a APPROVED 10 9.90 5 1"]);
}

#[tokio::test]
async fn an_import_that_is_interrupted_five_times_fails() {
    let fixture = ImportFixture::with_skus(&[]).await;
    let mut barrier = block_application_insert(&fixture.shop, "toaster").await;
    fixture.upload("SCHEDULE", "", TOASTER).await;
    let id = fixture.upload("SCHEDULE", "", "SKU ID,Hour,Price,Quantity\nlamp,14,1,1").await;
    wait_for_lock_waiters(&mut barrier, 1).await;
    sqlx::query("UPDATE imports SET attempts = 5 WHERE status = 'queued'").execute(&mut barrier).await.unwrap();
    barrier.close().await.unwrap();
    assert_file_rejected(&wait_for_import(&fixture.shop, &id).await, "interrupted 5 times");
}

#[tokio::test]
async fn a_file_is_deleted_when_its_import_has_finished_and_the_import_with_its_rows_after_30_days() {
    let mut fixture = ImportFixture::with_skus(&[]).await;
    let import = fixture.schedule("SKU ID,Hour,Price,Quantity\nunknown,10,9.90,5").await.id();
    let sql = &mut fixture.shop.sql().await;
    assert_eq!(query_count(sql, "SELECT count(*) FROM import_files").await, 0);
    assert_eq!(query_count(sql, "SELECT count(*) FROM import_problems").await, 1);

    fixture.shop.travel_to(at("2031-12-10", OPENING_TIME)).await;
    let later = fixture.import("CATALOG", "", "Product ID,Product name,SKU ID,Price,Stock\np,Pan,s,99,10").await.id();
    assert_eq!(fixture.shop.operator().read("import", &import, "id").await.id(), import);

    fixture.shop.travel_to(at("2031-12-12", OPENING_TIME)).await;
    let kept = async || fixture.shop.operator().query("imports", &[("first", "Int", json!(9))], "nodes { id }").await;
    wait_until([later], async || kept().await.ids()).await;
    assert_eq!(query_count(sql, "SELECT count(*) FROM import_problems").await, 0);
}
