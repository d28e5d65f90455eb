//! The event feed, the webhook and the audit trail.

use async_graphql::{ComplexObject, Context, ID, Object, SimpleObject};

use super::connection::{Connection, connection};
use super::context::get_request;
use super::roles::{OPERATOR, SERVICE};
use super::{Nullable, nullable, split};
use crate::event::feed::{self, Cursor, Position};
use crate::event::{audit, sequencer, webhook};
use crate::platform::clock::Time;
use crate::platform::database::retry_on_lock_timeout;
use crate::platform::error::{Result, UserError};
use crate::platform::page::Page;
use crate::platform::scalars::{Json, Long};

/// A change that the host shop may have to act on.
#[derive(SimpleObject)]
struct Event {
    /// The same in the feed and in every webhook delivery, and never reused. Deduplicate by it.
    id: ID,
    /// Its position in the feed, from 1 and without gaps. After a restore, the numbers of lost events are reused.
    sequence: Long,
    /// Such as `order.reserved`.
    r#type: String,
    /// When it happened, by the shop's clock.
    occurred_at: Time,
    /// An object, whose fields depend on `type`.
    data: Json,
    #[graphql(skip)]
    cursor: Cursor,
}

#[derive(Default)]
pub struct EventQuery;

#[Object]
impl EventQuery {
    /// Every event, oldest first. A cursor never skips an event. If a page is empty, keep the last cursor. For the
    /// service.
    async fn events(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The page size: 20 by default, 100 at most.")] first: Option<i32>,
        #[graphql(
            desc = "The previous `endCursor`. One older than 30 days, or lost in a restore, is rejected."
        )]
        after: Option<String>,
    ) -> Result<Connection<Event>> {
        let request = get_request(context);
        request.require(SERVICE)?;
        let page = Page::new(first, after)?;
        // So that a caller finds the events of every write that has been acknowledged.
        retry_on_lock_timeout(|| sequencer::assign_sequences(&request.app.platform.database)).await?;
        let mut reader = request.reads().acquire().await?;
        let position = page.after.clone().map_or(Position::Start, Position::AfterCursor);
        let after = feed::resolve_position(&mut reader, position).await?;
        let range = feed::read_events(&mut reader, after, page.limit()).await?;
        let events = range.iter().map(|event| {
            Ok(Event {
                id: event.format_id().into(),
                sequence: Long(event.sequence),
                r#type: event.kind().into(),
                occurred_at: event.occurred_at,
                data: event.parse_data()?.into(),
                cursor: event.get_cursor(),
            })
        });
        connection(&page, events.collect::<Result<_>>()?, |event| event.cursor.clone())
    }

    /// The status of webhook delivery; null if no webhook is configured. For operators.
    async fn webhook(&self, context: &Context<'_>) -> Nullable<webhook::Status> {
        let request = get_request(context);
        nullable(async {
            request.require(OPERATOR)?;
            let status = webhook::get_status(request.reads()).await?;
            Ok(request.app.receiver.is_some().then_some(status))
        })
        .await
    }

    /// Who changed what, the newest first. For operators.
    async fn audit_trail(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Only changes to this type, the part of `action` before the dot.")] subject_type: Option<
            String,
        >,
        #[graphql(desc = "Only changes to the object with this id.")] subject_id: Option<ID>,
        #[graphql(desc = "Only changes by this `sub`.")] actor_id: Option<ID>,
        #[graphql(desc = "The page size: 20 by default, 100 at most.")] first: Option<i32>,
        #[graphql(desc = "The `endCursor` of the previous page.")] after: Option<String>,
    ) -> Result<Connection<audit::Entry>> {
        let request = get_request(context);
        request.require(OPERATOR)?;
        let filter = audit::Filter {
            subject_type,
            subject_id: subject_id.map(String::from),
            actor_id: actor_id.map(String::from),
        };
        let page = Page::new(first, after)?;
        connection(&page, audit::list(request.reads(), &filter, &page).await?, |entry| entry.id)
    }
}

/// The result of `webhookReplay`.
#[derive(SimpleObject)]
struct WebhookPayload {
    /// Null if the request was rejected.
    webhook: Option<webhook::Status>,
    /// Why the request was rejected.
    user_errors: Vec<UserError>,
}

#[derive(Default)]
pub struct EventMutation;

#[Object]
impl EventMutation {
    /// Redelivers events, and cancels any retry delay. It never skips an event. Without an argument it starts at the
    /// oldest retained event. For operators.
    async fn webhook_replay(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "A cursor of `events`.")] after: Option<String>,
        #[graphql(desc = "An alternative to `after`: the `sequence` of the last event that must not be redelivered.")]
        after_sequence: Option<Long>,
    ) -> Result<WebhookPayload> {
        let request = get_request(context);
        let actor = request.require(OPERATOR)?;
        let position = match (Page::new(None, after)?.after, after_sequence) {
            (Some(cursor), _) => Position::AfterCursor(cursor),
            (None, Some(sequence)) => Position::AfterSequence(sequence.0),
            (None, None) => Position::Start,
        };
        let receiver = request.app.receiver.as_ref();
        let outcome = transact!(request, |transaction| webhook::replay_events(
            transaction,
            receiver,
            actor,
            request.shop().now(),
            position.clone()
        )
        .await);
        split(outcome).map(|(webhook, user_errors)| WebhookPayload { webhook, user_errors })
    }
}

#[ComplexObject]
impl audit::Entry {
    /// Details of the change, such as its reason; null if there are none.
    async fn detail(&self) -> Option<Json> {
        (!self.detail.is_null()).then(|| self.detail.clone().into())
    }
}
