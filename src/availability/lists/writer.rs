//! Sends edits to Redis from a task of its own, so that Redis works while the next page is read.

use std::sync::Arc;

use fred::prelude::*;
use serde::Serialize;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::{Kind, Owner, list_key, lower_bound, marker_key, new_token, no_answer, state_key};
use crate::catalog::SkuId;
use crate::platform::Platform;
use crate::platform::error::{Error, Result};

/// A script holds Redis up for everybody, so each is about this many members at most.
const MEMBERS_IN_CALL: usize = 8_000;
/// What a list costs a script before its first member, in members.
const LIST_COST: usize = 20;
const CALLS_WAITING: usize = 64;

/// All ids above `after`, up to and including `through`. An absent end is open.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    pub after: Option<&'a SkuId>,
    pub through: Option<&'a SkuId>,
}

#[derive(Default, Serialize)]
struct Edit<'a> {
    on: Vec<&'a str>,
    off: Vec<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    min: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max: Option<String>,
}

#[derive(Default)]
struct Call {
    keys: Vec<String>,
    edits: Vec<String>,
    members: usize,
    marks_built: bool,
}

/// What has been written, and the token that it left.
#[derive(Default)]
pub struct WriteCounts {
    pub token: String,
    pub added: i64,
    pub removed: i64,
    /// A list was not the size that it had been left at.
    pub damaged: bool,
}

pub struct Writer {
    platform: Arc<Platform>,
    call: Call,
    calls: mpsc::Sender<Call>,
    sending: JoinHandle<Result<WriteCounts>>,
}

impl Writer {
    pub fn start(platform: &Arc<Platform>, token: String) -> Self {
        let (calls, waiting) = mpsc::channel(CALLS_WAITING);
        let sending = tokio::spawn(send_all(platform.clone(), token, waiting));
        Self { platform: platform.clone(), call: Call::default(), calls, sending }
    }

    /// Puts each SKU on the list or takes it off. Anything else within `span` goes too.
    pub async fn edit(
        &mut self,
        owner: Owner<'_>,
        kind: Kind,
        answers: Vec<(&SkuId, bool)>,
        span: Option<Span<'_>>,
    ) -> Result<()> {
        let mut edit = Edit::default();
        if let Some(Span { after, through }) = span {
            edit.min = Some(lower_bound(after));
            edit.max = Some(through.map_or_else(|| "+".into(), |id| format!("[{id}")));
        }
        self.call.members += LIST_COST + answers.len();
        for (id, is_on) in answers {
            if is_on {
                edit.on.push(&id.0);
            } else if span.is_none() {
                edit.off.push(&id.0);
            }
        }
        self.call.keys.push(list_key(&self.platform.redis, owner, kind));
        self.call.edits.push(serde_json::to_string(&edit)?);
        if self.call.members >= MEMBERS_IN_CALL {
            self.flush().await?;
        }
        Ok(())
    }

    pub fn mark_built(&mut self) {
        self.call.marks_built = true;
    }

    async fn flush(&mut self) -> Result<()> {
        if self.calls.send(std::mem::take(&mut self.call)).await.is_err() {
            return (&mut self.sending).await.map_err(Error::internal)?.and(Err(no_answer()));
        }
        // Deciding a page takes long enough to hold up the requests on this thread.
        tokio::task::yield_now().await;
        Ok(())
    }

    pub async fn finish(mut self) -> Result<WriteCounts> {
        if self.call.marks_built || !self.call.keys.is_empty() {
            self.flush().await?;
        }
        drop(self.calls);
        self.sending.await.map_err(Error::internal)?
    }
}

async fn send_all(platform: Arc<Platform>, token: String, mut waiting: mpsc::Receiver<Call>) -> Result<WriteCounts> {
    let redis = &platform.redis;
    let mut write_counts = WriteCounts { token, ..WriteCounts::default() };
    while let Some(call) = waiting.recv().await {
        let next_token = new_token();
        let mut keys = vec![state_key(redis), marker_key(redis)];
        keys.extend(call.keys);
        let mut arguments =
            vec![write_counts.token.clone(), next_token.clone(), u8::from(call.marks_built).to_string()];
        arguments.extend(call.edits);
        let reply = redis.call(|client| client.eval::<Vec<i64>, _, _, _>(include_str!("write.lua"), keys, arguments));
        let [wrote, added, removed, damaged] = reply.await.ok_or_else(no_answer)?[..] else {
            return Err(Error::Unavailable("Redis has lost the availability lists".into()));
        };
        if wrote == 1 {
            write_counts.token = next_token;
        }
        write_counts.added += added;
        write_counts.removed += removed;
        write_counts.damaged |= damaged == 1;
    }
    Ok(write_counts)
}
