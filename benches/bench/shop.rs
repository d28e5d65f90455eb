//! Doorbuster's release binary, set up through its API as an operator would.

use std::ops::RangeInclusive;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use chrono::{Days, NaiveDate, Utc};
use doorbuster::cli::client::Client;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    process::Process,
    shoppers::{self, JWT_SECRET},
    stack::Stores,
};

pub const ACTIVITY_NAME: &str = "Benchmark sale";
pub const PRICE: &str = "9.90";
pub const ORIGINAL_PRICE: &str = "19.90";

/// What is on sale, the same for Doorbuster and for a baseline. The limit is one a shopper.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Sale {
    pub goods: usize,
    pub units_each: usize,
}

pub fn good_name(number: usize) -> String {
    format!("Cast iron kettle no. {number}")
}

pub fn image_url(number: usize) -> String {
    format!("https://shop.example/images/{number}.jpg")
}

pub fn build_product_input(number: usize, stock: usize) -> Value {
    json!({
        "id": format!("product-{number}"),
        "name": good_name(number),
        "imageUrl": image_url(number),
        "skus": [{ "id": format!("sku-{number}"), "price": ORIGINAL_PRICE, "stock": stock }],
    })
}

pub struct Shop {
    pub process: Process,
    pub operator: Client,
    pub today: NaiveDate,
}

impl Shop {
    /// `settings` are environment variables beyond the required ones.
    pub async fn start(stores: &Stores, settings: &[(&str, &str)]) -> Result<Self> {
        Self::start_binary(Path::new(env!("CARGO_BIN_EXE_doorbuster")), stores, settings).await
    }

    pub async fn start_binary(binary: &Path, stores: &Stores, settings: &[(&str, &str)]) -> Result<Self> {
        // The shop's clock starts at noon, so that no run meets the end of the day.
        let now = Utc::now().naive_utc();
        let today = now.date() + Days::new(1);
        let offset = today.and_hms_opt(12, 0, 0).context("no noon")? - now;
        let process = Process::start(
            Command::new(binary)
                .arg("serve")
                .env_clear()
                .env("DATABASE_URL", &stores.database_url)
                .env("REDIS_URL", &stores.redis_url)
                .env("DOORBUSTER_TIME_ZONE", "UTC")
                .env("DOORBUSTER_CURRENCY", "USD")
                .env("DOORBUSTER_JWT_SECRET", JWT_SECRET)
                .env("DOORBUSTER_LISTEN", "127.0.0.1:0")
                .env("DOORBUSTER_CLOCK_OFFSET", offset.num_seconds().to_string())
                .env("RUST_LOG", "warn")
                .envs(settings.iter().copied()),
        )
        .await?;
        let operator = Client::new(process.address, shoppers::token("operator", "operator")?)?;
        Ok(Self { process, operator, today })
    }

    /// Opens today's sale, with a product for each good, and returns the goods' ids.
    pub async fn open(&self, sale: Sale) -> Result<Vec<String>> {
        self.stock_up(sale).await?;
        let activity = json!({ "name": ACTIVITY_NAME, "day": self.today, "ranges": [{ "hour": 0 }] });
        self.put_on_sale(sale, activity).await
    }

    /// Writes a product for each good.
    pub async fn stock_up(&self, sale: Sale) -> Result<()> {
        let product = |number| build_product_input(number, sale.units_each);
        for numbers in sale.in_calls() {
            self.operator.upsert_products(numbers.map(product).collect()).await?;
        }
        Ok(())
    }

    /// Releases an activity with the goods in its first range, and returns their ids.
    pub async fn put_on_sale(&self, sale: Sale, activity: Value) -> Result<Vec<String>> {
        let hour = activity["ranges"][0]["hour"].clone();
        let activity_id = self.operator.release_activity(activity).await?;
        let application = |number| json!({ "skuId": format!("sku-{number}"), "hour": hour, "price": PRICE, "quantity": sale.units_each });
        let mut good_ids = Vec::new();
        for numbers in sale.in_calls() {
            good_ids.extend(self.operator.put_on_sale(&activity_id, numbers.map(application).collect()).await?);
        }
        Ok(good_ids)
    }

    /// Starts a new process whose clock shows one o'clock at the instant that it gives back.
    pub async fn start_before_one(stores: &Stores, lead: Duration) -> Result<(Self, Instant)> {
        let (now, one_at) = (Utc::now().naive_utc(), Instant::now() + lead);
        let one = (now.date() + Days::new(1)).and_hms_opt(13, 0, 0).context("no such time")?;
        let offset = ((one - now).as_seconds_f64() - lead.as_secs_f64()).to_string();
        Ok((Self::start(stores, &[("DOORBUSTER_CLOCK_OFFSET", &offset)]).await?, one_at))
    }
}

impl Sale {
    /// The goods' numbers, as many at a time as one call takes.
    fn in_calls(self) -> impl Iterator<Item = RangeInclusive<usize>> {
        (1..=self.goods).step_by(1_000).map(move |first| first..=self.goods.min(first + 999))
    }
}
