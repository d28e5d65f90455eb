//! Obtains a raffle's beacon round, from the configured relay or from the service. Only a verified signature is stored.

use std::time::Duration;

use anyhow::{Context, ensure};
use reqwest::Url;
use serde::Deserialize;
use serde_json::json;
use sqlx::PgConnection;

use super::model::{Phase, Raffle};
use super::read;
use crate::activity::RangeId;
use crate::event::audit;
use crate::platform::Platform;
use crate::platform::beacon::{self, BeaconChain, BeaconConfig, BeaconSignature};
use crate::platform::caller::Caller;
use crate::platform::clock::Time;
use crate::platform::error::{Code, Error, Result, not_found, valid};

const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_RESPONSE_BYTES: usize = 4_096;

pub struct BeaconClient {
    chain: BeaconChain,
    url: Url,
    http: reqwest::Client,
}

impl BeaconClient {
    /// Returns `None` unless the deployer has set an address.
    pub fn new(config: &BeaconConfig) -> anyhow::Result<Option<Self>> {
        let (Some(chain), Some(url)) = (config.beacon_chain.clone(), config.beacon_url.clone()) else {
            return Ok(None);
        };
        let mut http = reqwest::Client::builder().timeout(FETCH_TIMEOUT).redirect(reqwest::redirect::Policy::none());
        if matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
            http = http.no_proxy();
        }
        Ok(Some(Self { chain, url, http: http.build()? }))
    }

    /// Fetches the round of each frozen raffle that waits for one whose time has come.
    pub async fn fetch_due_rounds(&self, platform: &Platform) -> Result<()> {
        let (now, mut result) = (platform.shop.now(), Ok(()));
        let raffles = read::list_closed_raffles(&platform.database.jobs, now).await?;
        for raffle in raffles.iter().filter(|raffle| raffle.beacon_signature.is_none() && awaits_round(raffle, now)) {
            let Some((chain, round)) = raffle.get_beacon_round()? else { continue };
            if now < chain.get_round_time(round) {
                continue;
            }
            match self.fetch_signature(&chain, round).await {
                Ok(signature) => {
                    let mut transaction = platform.database.begin_job().await?;
                    store_signature(&mut transaction, raffle.range_id, &signature).await?;
                    transaction.commit().await?;
                }
                Err(error) => {
                    let id = raffle.range_id;
                    result = Err(Error::internal(format!("raffle {id} waits for beacon round {round}: {error:#}")));
                }
            }
        }
        result
    }

    async fn fetch_signature(&self, chain: &BeaconChain, round: u64) -> anyhow::Result<BeaconSignature> {
        #[derive(Deserialize)]
        struct Round {
            signature: String,
        }
        ensure!(*chain == self.chain, "its chain is not DOORBUSTER_BEACON_CHAIN; use raffleBeaconSubmit");
        let mut url = self.url.clone();
        url.set_path(&format!("{}/public/{round}", self.url.path().trim_end_matches('/')));
        let mut response = self.http.get(url).send().await.map_err(reqwest::Error::without_url)?;
        ensure!(response.status().is_success(), "DOORBUSTER_BEACON_URL responded with {}", response.status());
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
            ensure!(body.len() + chunk.len() <= MAX_RESPONSE_BYTES, "the response exceeds {MAX_RESPONSE_BYTES} bytes");
            body.extend_from_slice(&chunk);
        }
        let Round { signature } = serde_json::from_slice(&body).context("the response is not a drand round")?;
        let signature = beacon::parse_signature(&signature).map_err(anyhow::Error::msg)?;
        ensure!(chain.verify_signature(round, &signature), "the signature does not verify");
        Ok(signature)
    }
}

fn awaits_round(raffle: &Raffle, now: Time) -> bool {
    raffle.phase == Phase::Closed && !raffle.has_ended(now)
}

/// Stores the signature of the raffle's round. Submitting it again changes nothing.
pub async fn submit_signature(
    connection: &mut PgConnection,
    actor: &Caller,
    id: RangeId,
    signature: &str,
    now: Time,
) -> Result<()> {
    let raffle = read::list_raffles(&mut *connection, &[id]).await?.pop().filter(|raffle| raffle.is_committed);
    let raffle = raffle.ok_or_else(|| not_found("rangeId", "raffle"))?;
    let reject = |message: String| Err(Code::WrongStatus.at("rangeId", message).into());
    let Some((chain, round)) = raffle.get_beacon_round()? else {
        return reject(format!("Raffle {id} uses a committed seed, and takes no beacon round."));
    };
    let signature = valid("signature", beacon::parse_signature(signature))?;
    if !chain.verify_signature(round, &signature) {
        let message = format!("This is not the signature of round {round}. Fetch that round of the raffle's `beacon`.");
        return Err(Code::Invalid.at("signature", message).into());
    }
    if raffle.beacon_signature.is_some() {
        return Ok(());
    }
    if !awaits_round(&raffle, now) {
        return reject(format!("Raffle {id} takes its round only between `raffle.closed` and the end of its range."));
    }
    store_signature(connection, id, &signature).await?;
    audit::record(connection, actor, now, "raffle.beacon_submitted", &[id], json!({ "round": round })).await
}

/// A frozen raffle's round never changes and has one signature, so concurrent callers store the same value.
async fn store_signature(connection: &mut PgConnection, id: RangeId, signature: &BeaconSignature) -> Result<()> {
    let update =
        sqlx::query("UPDATE raffles SET beacon_signature = $2 WHERE range_id = $1 AND beacon_signature IS NULL");
    update.bind(id).bind(signature).execute(connection).await?;
    Ok(())
}
