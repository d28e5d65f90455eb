//! What operators have set on a range as a whole: its pause and its eligibility.

use sqlx::types::Json;
use sqlx::{FromRow, PgExecutor};

use super::Eligibility;
use crate::activity::{ActivityId, RangeId};
use crate::platform::caller::Attributes;
use crate::platform::clock::Time;
use crate::platform::error::Result;

/// An SQL expression for the time since which the range `r`, or its activity, has been paused; null if neither is.
macro_rules! range_paused_at {
    () => {
        "least(r.paused_at, (SELECT c.paused_at FROM activity_controls c WHERE c.activity_id = r.activity_id))"
    };
}
pub(crate) use range_paused_at;

/// A range's eligibility, with the times that it refers to.
#[derive(Clone, Debug, Default, FromRow)]
pub struct Restriction {
    eligibility: Option<Json<Eligibility>>,
    #[sqlx(rename = "starts_at")]
    range_starts_at: Time,
    #[sqlx(rename = "ends_at")]
    range_ends_at: Time,
}

impl Restriction {
    pub fn get_eligibility(&self) -> Option<&Eligibility> {
        self.eligibility.as_deref()
    }

    /// Returns `None` for an unrestricted range.
    pub fn get_end(&self) -> Option<Time> {
        Some(self.get_eligibility()?.get_end(self.range_starts_at, self.range_ends_at))
    }

    pub fn applies_at(&self, at: Time) -> bool {
        self.get_end().is_some_and(|end| at < end)
    }

    /// Returns the restriction's end, if it excludes a shopper with these `attributes` at `at`.
    pub fn find_exclusion_end(&self, attributes: Option<&Attributes>, at: Time) -> Option<Time> {
        let eligibility = self.get_eligibility()?;
        self.get_end().filter(|end| at < *end && !eligibility.is_met_by(attributes))
    }
}

#[derive(Clone, Debug, FromRow)]
pub struct RangeControls {
    pub range_id: RangeId,
    /// The range's own pause, whatever its activity's.
    pub is_paused: bool,
    #[sqlx(flatten)]
    pub restriction: Restriction,
}

impl RangeControls {
    /// Returns the controls of a range that is neither paused nor restricted.
    pub fn new(range_id: RangeId) -> Self {
        Self { range_id, is_paused: false, restriction: Restriction::default() }
    }
}

pub async fn load_range_controls(executor: impl PgExecutor<'_>, ids: &[RangeId]) -> Result<Vec<RangeControls>> {
    let controls = sqlx::query_as(
        "SELECT id AS range_id, paused_at IS NOT NULL AS is_paused, eligibility, starts_at, ends_at
         FROM ranges WHERE id = ANY($1)",
    );
    Ok(controls.bind(ids).fetch_all(executor).await?)
}

/// Returns those of `ids` that are paused as a whole.
pub async fn list_paused_activities(executor: impl PgExecutor<'_>, ids: &[ActivityId]) -> Result<Vec<ActivityId>> {
    let paused = sqlx::query_scalar(
        "SELECT activity_id FROM activity_controls WHERE activity_id = ANY($1) AND paused_at IS NOT NULL",
    );
    Ok(paused.bind(ids).fetch_all(executor).await?)
}

/// Returns whether the range or its activity is paused.
pub(super) async fn is_range_paused(executor: impl PgExecutor<'_>, id: RangeId) -> Result<bool> {
    let is_paused =
        sqlx::query_scalar(concat!("SELECT ", range_paused_at!(), " IS NOT NULL FROM ranges r WHERE id = $1"));
    Ok(is_paused.bind(id).fetch_optional(executor).await?.unwrap_or(false))
}
