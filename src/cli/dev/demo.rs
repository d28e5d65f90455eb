//! The demo shop's catalogue and daily sale, entered through the public API like anyone else's.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use crate::cli::client::Client;

pub const SELLER_ID: &str = "hearth";

const CHECK_INTERVAL: Duration = Duration::from_secs(10);

/// The kettle is left for the playground's Apply tab, since a SKU stands once in an activity.
pub async fn fill_catalogue(operator: &Client) -> Result<()> {
    let sellers = json!([{ "id": SELLER_ID, "name": "Hearth & Home" }]);
    operator.bulk("sellersUpsert", "SellerInput", sellers).await?;

    let products = [
        ("headphones", "Wireless headphones", "199.00"),
        ("grinder", "Coffee grinder", "89.00"),
        ("lamp", "Desk lamp", "39.00"),
        ("kettle", "Cast iron kettle", "49.00"),
        ("skillet", "Carbon steel skillet", "59.00"),
        ("projector", "Mini projector", "249.00"),
        ("keyboard", "Mechanical keyboard", "119.00"),
        ("backpack", "Travel backpack", "79.00"),
    ];
    let products = products.iter().map(|(id, name, price)| {
        let specs = json!([{ "name": "Colour", "value": "Black" }]);
        let sku = json!({ "id": format!("{id}-black"), "price": price, "stock": 5000, "specs": specs });
        json!({ "id": id, "name": name, "sellerId": SELLER_ID, "skus": [sku] })
    });
    operator.upsert_products(products.collect()).await
}

/// Makes sure that goods are on sale now, and reports why not if the user's own activity is in the way.
pub struct DailySale<'a> {
    operator: &'a Client,
    last_problem: Option<String>,
}

impl<'a> DailySale<'a> {
    pub async fn open(operator: &'a Client) -> Self {
        let mut sale = Self { operator, last_problem: None };
        sale.check().await;
        sale
    }

    /// Opens the next sale after each midnight.
    pub async fn keep_open(mut self) -> ! {
        loop {
            tokio::time::sleep(CHECK_INTERVAL).await;
            self.check().await;
        }
    }

    async fn check(&mut self) {
        if let Err(error) = super::demo_raffle::ensure_running(self.operator).await {
            tracing::warn!("no demo raffle is running: {error:#}");
        }
        if let Err(error) = super::demo_lottery::ensure_running(self.operator).await {
            tracing::warn!("no demo lottery is running: {error:#}");
        }
        let problem = (super::demo_sales::ensure_running(self.operator).await.err()).map(|error| format!("{error:#}"));
        if let Some(problem) = problem.as_ref().filter(|_| problem != self.last_problem) {
            eprintln!("No demo sale is running: {problem}. An empty --data folder gives a new shop.");
        }
        self.last_problem = problem;
    }
}
