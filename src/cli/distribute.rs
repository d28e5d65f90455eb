//! `doorbuster distribute`: moves the tables of a purchase onto the workers of a Citus cluster.

use crate::platform::config::DatabaseConfig;
use crate::platform::database;
use crate::platform::shards;

pub async fn run(config: &DatabaseConfig) -> anyhow::Result<()> {
    database::migrate(config, None).await?;
    match shards::distribute(&mut database::connect_once(config).await?).await? {
        true => println!("The tables are distributed by product."),
        false => println!("The tables were distributed already."),
    }
    Ok(())
}
