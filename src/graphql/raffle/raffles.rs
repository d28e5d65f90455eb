//! A raffle's state and its public proof.

use std::collections::HashMap;
use std::sync::Arc;

use async_graphql::{ComplexObject, Context, Object, SimpleObject};

use super::entry::load_hold;
use crate::activity::{Range, RangeId};
use crate::app::App;
use crate::graphql::connection::{Connection, connection};
use crate::graphql::context::get_request;
use crate::graphql::loader::{Load, Sharing, by_key, grouped};
use crate::graphql::roles::HOST;
use crate::graphql::{Nullable, RequestContext, nullable, split};
use crate::platform::beacon::BeaconChain;
use crate::platform::clock::Time;
use crate::platform::error::{Result, UserError};
use crate::platform::page::Page;
use crate::promotion::{GoodId, PromotionGood};
use crate::raffle::proof::EntryId;
use crate::raffle::{self, Raffle, RaffleEntry, RaffleSource, RaffleStatus};

#[derive(Default)]
pub struct RaffleQuery;

#[Object]
impl RaffleQuery {
    /// The raffle of a range. Null for an ordinary range, and for a draft's except to operators.
    async fn raffle(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The range's id.")] range_id: RangeId,
    ) -> Nullable<Arc<Raffle>> {
        let request = get_request(context);
        nullable(async {
            Ok(request.load_shared::<Raffle>(range_id).await?.filter(|raffle| request.can_view(raffle.is_committed)))
        })
        .await
    }
}

/// The result of a change to a raffle.
#[derive(SimpleObject)]
struct RafflePayload {
    /// Null after a rejection.
    raffle: Option<Raffle>,
    /// The reasons for a rejection.
    user_errors: Vec<UserError>,
}

#[derive(Default)]
pub struct BeaconMutation;

#[Object]
impl BeaconMutation {
    /// Supplies the drand round that a closed raffle waits for. The signature is verified, and the draw follows in the
    /// background. For the service and operators.
    async fn raffle_beacon_submit(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The range's id.")] range_id: RangeId,
        #[graphql(desc = "The signature of the raffle's `beacon.round`, in hex.")] signature: String,
    ) -> Result<RafflePayload> {
        let request = get_request(context);
        let actor = request.require(HOST)?;
        let (submitted, user_errors) = split(transact!(request, |transaction| {
            raffle::submit_signature(transaction, actor, range_id, &signature, request.shop().now()).await
        }))?;
        Ok(RafflePayload { raffle: request.load_optional(submitted.map(|()| range_id)).await?, user_errors })
    }
}

/// The drand round that ranks a raffle. The scheme is `bls-unchained-g1-rfc9380`.
#[derive(SimpleObject)]
struct RaffleBeacon {
    /// The chain's public key, in hex.
    public_key: String,
    /// The time of the chain's round 1.
    genesis_at: Time,
    /// The seconds between the chain's rounds.
    period_seconds: u16,
    /// The round's number, in decimal digits: the first that is at least 30 seconds after `entriesCloseAt`.
    round: String,
    /// When the chain publishes that round.
    round_at: Time,
    /// The round's signature, in hex. Null until it has arrived.
    signature: Option<String>,
}

struct RaffleRecord(RaffleEntry);

/// A line of a raffle's frozen entry list. Public, and it names no shopper.
#[Object]
impl RaffleRecord {
    /// The `id` that the entry's shopper was given.
    async fn entry_id(&self) -> EntryId {
        self.0.id
    }

    /// The good that the entry is for.
    async fn promotion_good_id(&self) -> GoodId {
        self.0.good_id
    }

    /// Its rank among the entries for that good, from 1. Null before the draw.
    async fn rank(&self) -> Option<i32> {
        self.0.rank
    }

    /// Whether it has been granted a hold, paid for or not. A hold that the shop cancelled does not count.
    async fn has_hold(&self, context: &Context<'_>) -> Result<bool> {
        Ok(load_hold(get_request(context), &self.0).await?.is_some_and(|hold| !hold.is_cancelled_by_service))
    }
}

#[ComplexObject]
impl Raffle {
    /// The range whose goods it allocates.
    async fn range(&self, context: &Context<'_>) -> Result<Arc<Range>> {
        get_request(context).load_required_shared(self.range_id).await
    }

    /// Its status, by the shop's clock and by its state of up to 250 ms ago.
    async fn status(&self, context: &Context<'_>) -> RaffleStatus {
        self.get_status(get_request(context).now_among(&[self.entries_open_at, self.entries_close_at, self.ends_at]))
    }

    /// The source of its randomness.
    async fn source(&self) -> RaffleSource {
        self.get_source()
    }

    /// What a successful verification proves with this `source`, in English.
    async fn guarantee(&self) -> &'static str {
        self.get_source().describe_guarantee()
    }

    /// Null unless `source` is `DRAND`.
    async fn beacon(&self) -> Nullable<RaffleBeacon> {
        let to_beacon = |(chain, round): (BeaconChain, u64)| RaffleBeacon {
            public_key: hex::encode(chain.public_key),
            genesis_at: chain.genesis_at,
            period_seconds: chain.period_seconds,
            round: round.to_string(),
            round_at: chain.get_round_time(round),
            signature: self.beacon_signature.map(hex::encode),
        };
        self.get_beacon_round().map(|round| round.map(to_beacon)).transpose()
    }

    /// For `COMMITTED_SEED`, the SHA-256 of the range's id and the secret seed, in hex. Set by the activity's release.
    async fn seed_hash(&self) -> Option<String> {
        self.get_seed_hash()
    }

    /// For `COMMITTED_SEED`, the 32 bytes behind `seedHash`, in hex. Null to everybody until the draw.
    async fn seed(&self) -> Option<String> {
        self.get_published_seed().map(hex::encode)
    }

    /// The entry list that `entryListHash` covers, in its order. Empty until the list is frozen.
    async fn records(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The page size: 20 by default, 100 at most.")] first: Option<i32>,
        #[graphql(desc = "The `endCursor` of the previous page.")] after: Option<String>,
    ) -> Result<Connection<RaffleRecord>> {
        let page = Page::new(first, after)?;
        let entries = match self.frozen_at {
            Some(_) => raffle::list_entries(get_request(context).reads(), self.range_id, &page).await?,
            None => Vec::new(),
        };
        connection(&page, entries.into_iter().map(RaffleRecord).collect(), |record| record.0.number)
    }

    /// The entries with their shoppers, in the order of the list. For operators and the service.
    async fn entries(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Only this good's entries, in rank order. There are none before the draw.")]
        promotion_good_id: Option<GoodId>,
        #[graphql(desc = "The page size: 20 by default, 100 at most.")] first: Option<i32>,
        #[graphql(desc = "The `endCursor` of the previous page.")] after: Option<String>,
    ) -> Nullable<Connection<RaffleEntry>> {
        let (request, id) = (get_request(context), self.range_id);
        nullable(async {
            request.require(HOST)?;
            let page = Page::new(first, after)?;
            let entries = match promotion_good_id {
                Some(good_id) => raffle::list_ranked_entries(request.reads(), id, good_id, &page).await?,
                None => raffle::list_entries(request.reads(), id, &page).await?,
            };
            connection(&page, entries, |entry| promotion_good_id.and(entry.rank).unwrap_or(entry.number)).map(Some)
        })
        .await
    }
}

/// `PromotionGood.raffleEntryCount`.
pub async fn load_good_entry_count(request: &RequestContext, good: &PromotionGood) -> Result<Option<i32>> {
    if !good.is_raffled {
        return Ok(None);
    }
    let counts = request.load_shared::<GoodEntryCounts>(good.range_id).await?;
    Ok(Some(counts.and_then(|counts| counts.0.get(&good.id).copied()).unwrap_or(0)))
}

#[derive(Clone)]
struct GoodEntryCounts(HashMap<GoodId, i32>);

impl Load for GoodEntryCounts {
    type Key = RangeId;

    const SHARING: Sharing = Sharing::Snapshot;

    async fn load(app: &App, ids: &[RangeId]) -> Result<HashMap<RangeId, Self>> {
        let rows = raffle::list_good_entry_counts(app.reads(), ids).await?;
        let groups = grouped(rows.into_iter().map(|(range_id, good_id, count)| (range_id, (good_id, count))));
        Ok(groups.into_iter().map(|(range_id, counts)| (range_id, Self(HashMap::from_iter(counts)))).collect())
    }

    fn get_row_count(&self) -> usize {
        self.0.len()
    }
}

impl Load for Raffle {
    type Key = RangeId;

    const SHARING: Sharing = Sharing::Snapshot;

    async fn load(app: &App, ids: &[RangeId]) -> Result<HashMap<RangeId, Self>> {
        Ok(by_key(raffle::list_raffles(app.reads(), ids).await?, |raffle| raffle.range_id))
    }
}
