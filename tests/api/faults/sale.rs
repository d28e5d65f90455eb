//! What a run sells: the same SKUs in two activities that meet at midnight, and a lottery with earned draws.

use std::time::{Duration, Instant};

use sqlx::PgConnection;

use crate::lottery::{lottery_input, prize, prize_of_kind};
use crate::support::*;

pub const PRODUCT_COUNT: usize = 5;
pub const SKUS_PER_PRODUCT: usize = 2;
pub const APPROVED_QUANTITY: i64 = 4;
/// Below the approved quantities of a SKU's two goods together, so that they compete for it.
pub const INITIAL_STOCK: i64 = 5;
pub const LIMIT_PER_SHOPPER: i64 = 2;
pub const FREE_DRAWS_PER_SHOPPER: usize = 1;

/// The type of the events that `INSTRUMENTATION` adds.
pub const SYNC_EVENT: &str = "test.sku_synced";

/// Gives the checker two facts that the feed lacks: the position of each stock sync among the events, and the time at
/// which Postgres stored each event. The trigger is deferred, so it runs while the sync holds the locks of the SKU's lots.
const INSTRUMENTATION: &str = r"
    CREATE FUNCTION record_sync() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO events (occurred_at, lot_id, count, body)
        VALUES (now(), 0, 1, E'test.sku_synced {}\n' || json_build_object('skuId', NEW.id, 'stock', NEW.stock) || E'\n');
        RETURN NULL;
    END $$;
    CREATE CONSTRAINT TRIGGER record_sync AFTER UPDATE ON skus DEFERRABLE INITIALLY DEFERRED
    FOR EACH ROW EXECUTE FUNCTION record_sync();
    ALTER TABLE events ADD stored_at timestamptz DEFAULT clock_timestamp()";

pub struct MidnightSale {
    /// 22 to 24 o'clock.
    pub before_midnight: Sale,
    /// 0 to 2 o'clock of the next day.
    pub after_midnight: Sale,
    pub lottery_id: String,
    pub midnight: Instant,
}

impl MidnightSale {
    /// Uses a temporary node, and leaves the shop's clock at `time_until_midnight` before midnight.
    pub async fn set_up(shop: &mut Shop, sql: &mut PgConnection, time_until_midnight: Duration) -> Self {
        shop.set_clock(at(TODAY, "23:00:00"));
        let node = shop.add_node().await;
        let plan = || {
            let plan = Sale::of(APPROVED_QUANTITY).products(PRODUCT_COUNT).skus_per_product(SKUS_PER_PRODUCT);
            plan.limit(LIMIT_PER_SHOPPER).hold_seconds(1)
        };
        let before_midnight = plan().hours(22, 24).set_up(shop).await;
        let after_midnight = plan().day(TOMORROW).hours(0, 2).set_up(shop).await;
        let products = (0..PRODUCT_COUNT).map(|product| build_sync_input(product, INITIAL_STOCK, 0));
        shop.service().upsert_products(products.collect()).await.accepted();
        let lottery_id = launch_lottery(shop).await;
        node.kill();
        sqlx::raw_sql(INSTRUMENTATION).execute(sql).await.unwrap();
        shop.set_clock(at(TOMORROW, "00:00:00") - time_until_midnight);
        Self { before_midnight, after_midnight, lottery_id, midnight: Instant::now() + time_until_midnight }
    }

    /// Returns the running sale, and the other one.
    pub fn get_sales(&self) -> (&Sale, &Sale) {
        match Instant::now() < self.midnight {
            true => (&self.before_midnight, &self.after_midnight),
            false => (&self.after_midnight, &self.before_midnight),
        }
    }
}

/// Sets the stock of every SKU of a product. Each `revision` has its own price, so that each sync updates the SKUs' rows.
pub fn build_sync_input(product: usize, stock: i64, revision: u32) -> Value {
    let build_sku = |sku| json!({ "id": format!("sku-{product}-{sku}"), "price": format!("{}.00", 100 + revision), "stock": stock });
    let skus: Value = (0..SKUS_PER_PRODUCT).map(build_sku).collect();
    json!({ "id": format!("product-{product}"), "name": "Product", "sellerId": format!("seller-{product}"), "skus": skus })
}

/// One prize runs out soon, the codes run out later, and one prize lasts. Earned awards stay held for the whole run.
async fn launch_lottery(shop: &Shop) -> String {
    let codes = with(prize_of_kind("REDEEM_CODE", 500), json!({ "probability": "0.2" }));
    let prizes = [prize("Mug", "0.3", 20), codes, prize("Sticker", "0.2", 1_000_000)];
    let settings = json!({
        "endsAt": at(TOMORROW, "18:00:00"),
        "drawsPerShopper": FREE_DRAWS_PER_SHOPPER,
        "totalDraws": 10_000_000,
        "earning": {},
    });
    shop.operator().launch(with(lottery_input(&prizes), settings)).await
}
