//! The shop that a database belongs to.

use anyhow::ensure;
use sqlx::PgConnection;

use super::beacon::BeaconChain;
use super::clock::{Clock, Time};
use super::config::StoreConfig;
use super::database::Database;
use super::money::Currency;
use super::time_zone::TimeZone;

pub struct Shop {
    pub time_zone: TimeZone,
    pub currency: Currency,
    pub clock: Clock,
    /// First started with a clock offset, so its orders are not real ones.
    pub rehearsal: bool,
    /// The source of randomness for raffles that are released from now on.
    pub beacon_chain: Option<BeaconChain>,
}

impl Shop {
    /// Stores the settings that must never change, or checks them against the stored ones.
    pub async fn register(database: &Database, config: &StoreConfig) -> anyhow::Result<Self> {
        let mut transaction = database.begin_job().await?;
        sqlx::query("INSERT INTO shop (currency, rehearsal) VALUES ($1, $2) ON CONFLICT DO NOTHING")
            .bind(config.currency.code)
            .bind(config.clock_offset.is_some())
            .execute(&mut *transaction)
            .await?;
        let rehearsal = Self::check_stored_settings(&mut transaction, config).await?;
        transaction.commit().await?;
        let clock = Clock { offset: config.clock_offset.unwrap_or_default() };
        Ok(Self {
            time_zone: config.time_zone.clone(),
            currency: config.currency,
            clock,
            rehearsal,
            beacon_chain: config.beacon.beacon_chain.clone(),
        })
    }

    /// Fails if `config` contradicts the stored settings. Returns whether the database is for rehearsals.
    pub async fn check_stored_settings(connection: &mut PgConnection, config: &StoreConfig) -> anyhow::Result<bool> {
        let stored: Option<(String, bool)> =
            sqlx::query_as("SELECT currency, rehearsal FROM shop").fetch_optional(connection).await?;
        let Some((currency, rehearsal)) = stored else { return Ok(config.clock_offset.is_some()) };
        ensure!(
            currency == config.currency.code,
            "this database holds prices in {currency}, so DOORBUSTER_CURRENCY cannot be {}",
            config.currency.code
        );
        ensure!(
            rehearsal || config.clock_offset.is_none(),
            "this database was first started without DOORBUSTER_CLOCK_OFFSET; rehearse on a database of its own"
        );
        Ok(rehearsal)
    }

    pub fn now(&self) -> Time {
        self.clock.now()
    }
}
