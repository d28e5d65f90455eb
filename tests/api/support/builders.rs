//! Inputs with sensible values, and the situations that most stories start from.

use serde_json::{Value, json};

use super::{Json, Shop, TODAY, TOMORROW, at};

pub const LIST_PRICE: &str = "100.00";
pub const SALE_PRICE: &str = "9.90";
pub const SKU_STOCK: i64 = 10_000;
/// The time of [`TODAY`] at which applications for tomorrow close.
pub const DEADLINE: &str = "20:00:00";

/// `base` with the fields of `changes`.
pub fn with(mut base: Value, changes: Value) -> Value {
    for (name, value) in changes.as_object().unwrap() {
        base[name] = value.clone();
    }
    base
}

pub fn sku_input(id: &str) -> Value {
    json!({ "id": id, "price": LIST_PRICE, "stock": SKU_STOCK })
}

/// A product of the platform's own.
pub fn product_input(id: &str, skus: &[impl AsRef<str>]) -> Value {
    let skus: Value = skus.iter().map(|sku| sku_input(sku.as_ref())).collect();
    json!({ "id": id, "name": format!("The {id}"), "skus": skus })
}

/// Ranges from 10 and from 14 o'clock, and no deadline.
pub fn activity_input(day: &str) -> Value {
    json!({ "name": format!("Sale of {day}"), "day": day, "ranges": [{ "hour": 10 }, { "hour": 14 }] })
}

/// For [`TOMORROW`], open to sellers until [`DEADLINE`].
pub fn open_activity_input() -> Value {
    with(activity_input(TOMORROW), json!({ "applyDeadline": at(TODAY, DEADLINE) }))
}

/// Five units at 10 o'clock.
pub fn application_input(sku: &str) -> Value {
    json!({ "skuId": sku, "hour": 10, "price": SALE_PRICE, "quantity": 5 })
}

impl Shop {
    /// The seller `acme` has the products `kettle` (SKUs `kettle-red`, `kettle-blue`) and `toaster`; the seller
    /// `zenith` has `lamp`; `voucher` is the platform's own. A product's only SKU has the product's id.
    pub async fn fill_catalogue(&self) {
        self.add_sellers(&["acme", "zenith"]).await;
        let sold_by = |seller: &str, product| with(product, json!({ "sellerId": seller }));
        let products = json!([
            sold_by("acme", product_input("kettle", &["kettle-red", "kettle-blue"])),
            sold_by("acme", product_input("toaster", &["toaster"])),
            sold_by("zenith", product_input("lamp", &["lamp"])),
            product_input("voucher", &["voucher"]),
        ]);
        self.service().upsert_products(products).await.accepted();
    }

    /// Syncs [`sku_input`] with `changes`, for a SKU that has its product's id.
    pub async fn update_sku(&self, id: &str, changes: Value) {
        let product = with(product_input(id, &[id]), json!({ "skus": [with(sku_input(id), changes)] }));
        self.service().upsert_products(json!([product])).await.accepted();
    }

    pub async fn add_sellers(&self, ids: &[impl AsRef<str>]) {
        let sellers = ids.iter().map(AsRef::as_ref).map(|id| json!({ "id": id, "name": format!("{id} Ltd") }));
        self.service().upsert_sellers(sellers.collect()).await.accepted();
    }

    /// Fills the catalogue and releases [`open_activity_input`]; returns the activity's id.
    pub async fn invite_applications(&self) -> String {
        self.fill_catalogue().await;
        self.operator().announce_activity(open_activity_input()).await.accepted().id()
    }

    /// Enters and approves applications as the operator; returns the ids of their goods in the same order.
    pub async fn put_on_sale(&self, activity: &str, applications: Value) -> Vec<String> {
        let operator = self.operator();
        let entered = operator.apply(activity, applications.clone()).await.accepted();
        let approved = operator.approve(&entered.ids()).await.accepted();
        let good_of = |input: &Value| {
            let application = approved.items().iter().find(|each| each["sku"]["id"] == input["skuId"]);
            application.unwrap()["promotionGood"].id()
        };
        applications.items().iter().map(good_of).collect()
    }
}

/// A released activity with one range and its goods. Product `product-0` has the SKUs `sku-0-0`, `sku-0-1`, and so
/// on, and belongs to `seller-0`.
pub struct Sale {
    pub activity: String,
    pub range: String,
    /// The first of `goods`.
    pub good: String,
    pub goods: Vec<String>,
}

/// By default one good, one unit a shopper, on sale [`TODAY`] from 10 to 12 o'clock: so it is running.
pub struct SalePlan {
    units: i64,
    limit: i64,
    hold_seconds: i64,
    products: usize,
    skus_per_product: usize,
    day: &'static str,
    hours: (u32, u32),
}

impl Sale {
    /// `units` of each good.
    pub fn of(units: i64) -> SalePlan {
        SalePlan { units, limit: 1, hold_seconds: 900, products: 1, skus_per_product: 1, day: TODAY, hours: (10, 12) }
    }
}

impl SalePlan {
    pub fn limit(self, limit: i64) -> Self {
        Self { limit, ..self }
    }

    pub fn hold_seconds(self, hold_seconds: i64) -> Self {
        Self { hold_seconds, ..self }
    }

    pub fn products(self, products: usize) -> Self {
        Self { products, ..self }
    }

    pub fn skus_per_product(self, skus_per_product: usize) -> Self {
        Self { skus_per_product, ..self }
    }

    pub fn day(self, day: &'static str) -> Self {
        Self { day, ..self }
    }

    pub fn hours(self, from: u32, to: u32) -> Self {
        Self { hours: (from, to), ..self }
    }

    pub async fn set_up(self, shop: &Shop) -> Sale {
        let skus = self.fill_catalogue(shop).await;
        let (hour, end_hour) = self.hours;
        let changes = json!({ "holdSeconds": self.hold_seconds, "ranges": [{ "hour": hour, "endHour": end_hour }] });
        let activity = shop.operator().announce_activity(with(activity_input(self.day), changes)).await.accepted();
        let terms = json!({ "hour": hour, "quantity": self.units, "limitPerShopper": self.limit });
        let applications = skus.iter().map(|sku| with(application_input(sku), terms.clone()));
        let goods = shop.put_on_sale(&activity.id(), applications.collect()).await;
        Sale { activity: activity.id(), range: activity["ranges"][0].id(), good: goods[0].clone(), goods }
    }

    async fn fill_catalogue(&self, shop: &Shop) -> Vec<String> {
        let sellers: Vec<String> = (0..self.products).map(|product| format!("seller-{product}")).collect();
        let skus_of =
            |product| -> Vec<String> { (0..self.skus_per_product).map(|sku| format!("sku-{product}-{sku}")).collect() };
        let products = sellers.iter().enumerate().map(|(product, seller)| {
            with(product_input(&format!("product-{product}"), &skus_of(product)), json!({ "sellerId": seller }))
        });
        shop.add_sellers(&sellers).await;
        shop.service().upsert_products(products.collect()).await.accepted();
        (0..self.products).flat_map(skus_of).collect()
    }
}

impl Shop {
    /// Upserts the SKU `sku-0-0` of a [`Sale`] with `changes`.
    pub async fn sync_first_sku(&self, changes: Value) {
        let product =
            with(product_input("product-0", &["sku-0-0"]), json!({ "skus": [with(sku_input("sku-0-0"), changes)] }));
        self.service().upsert_products(json!([product])).await.accepted();
    }

    /// Locks a good's lot until the returned connection is closed.
    pub async fn lock_lot(&self, good: &str) -> sqlx::PgConnection {
        let mut connection = self.sql().await;
        let lot = sqlx::query_scalar("SELECT lot_id FROM goods WHERE id = $1::bigint").bind(good);
        let lot: i64 = lot.fetch_one(&mut connection).await.unwrap();
        sqlx::raw_sql("BEGIN").execute(&mut connection).await.unwrap();
        sqlx::query("SELECT FROM lots WHERE id = $1 FOR UPDATE").bind(lot).execute(&mut connection).await.unwrap();
        connection
    }
}
