//! The lists in Redis. Every write replaces a token there, and the last token is committed to Postgres:
//! so a Redis that has lost a write, or has taken one that Postgres knows nothing of, shows another.

mod writer;

use fred::prelude::*;

pub(super) use self::writer::{Span, WriteCounts, Writer};
use super::{Kind, Owner};
use crate::catalog::{SellerType, SkuId};
use crate::platform::error::{Error, Result};
use crate::platform::page::Page;
use crate::platform::redis::Redis;

/// Nodes renew the marker. It expires under a prefix that no database uses any more, whose lists are stale.
const MARKER_TTL_SECONDS: i64 = 300;
const MARKER_RENEWAL_SECONDS: i64 = 60;
/// The reply of TTL for a missing key.
const NO_KEY: i64 = -2;

const RESET: &str = "redis.call('DEL', KEYS[1], KEYS[2]) return redis.call('HSET', KEYS[1], 'token', ARGV[1])";

/// The braces keep all of the keys in one slot of a cluster, where one token can vouch for them.
pub fn key_prefix(redis: &Redis) -> String {
    redis.public_key("{availability}:")
}

fn list_key(redis: &Redis, owner: Owner, kind: Kind) -> String {
    let (prefix, kind) = (key_prefix(redis), kind.name());
    match owner {
        Owner::Seller(id) => format!("{prefix}{kind}:seller:{id}"),
        Owner::Type(SellerType::SelfOperated) => format!("{prefix}{kind}:type:SELF_OPERATED"),
        Owner::Type(SellerType::Marketplace) => format!("{prefix}{kind}:type:MARKETPLACE"),
    }
}

/// A hash of the token and each list's size.
fn state_key(redis: &Redis) -> String {
    key_prefix(redis) + "state"
}

fn marker_key(redis: &Redis) -> String {
    key_prefix(redis) + "built"
}

fn new_token() -> String {
    format!("{:016x}", rand::random::<u64>())
}

/// Where the members after `id` start.
fn lower_bound(after: Option<&SkuId>) -> String {
    after.map_or_else(|| "-".into(), |id| format!("({id}"))
}

fn no_answer() -> Error {
    Error::Unavailable("Redis does not answer".into())
}

/// What Redis says of itself.
pub(super) struct Found {
    pub token: Option<String>,
    pub marked: bool,
}

pub(super) async fn probe(redis: &Redis) -> Option<Found> {
    let read_state = async |client: &Client| {
        let (token, ttl): (_, i64) =
            tokio::try_join!(client.hget(state_key(redis), "token"), client.ttl(marker_key(redis)))?;
        if ttl != NO_KEY && ttl < MARKER_TTL_SECONDS - MARKER_RENEWAL_SECONDS {
            // A Redis that refuses writes can still be read.
            let _ = client.expire::<(), _>(marker_key(redis), MARKER_TTL_SECONDS, None).await;
        }
        Ok(Found { token, marked: ttl != NO_KEY })
    };
    redis.call(read_state).await
}

/// Takes the marker away and returns a fresh token. The lists stay, for a sync to correct.
pub(super) async fn reset(redis: &Redis) -> Result<String> {
    let (keys, token) = (vec![state_key(redis), marker_key(redis)], new_token());
    redis.call(|client| client.eval::<i64, _, _, _>(RESET, keys, token.clone())).await.ok_or_else(no_answer)?;
    Ok(token)
}

pub(super) async fn read(
    redis: &Redis,
    token: String,
    owner: Owner<'_>,
    kind: Kind,
    page: &Page<SkuId>,
) -> Option<Vec<SkuId>> {
    let keys = vec![state_key(redis), list_key(redis, owner, kind)];
    let arguments = vec![token, lower_bound(page.after.as_ref()), page.limit().to_string()];
    match redis.call(|client| client.eval(include_str!("read.lua"), keys, arguments)).await? {
        Value::Array(members) => members.into_iter().map(|member| member.into_string().map(SkuId)).collect(),
        _ => None,
    }
}
