//! Keyset paging: a cursor is the sort key of the last item seen.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::{Error, Result};

pub const DEFAULT_PAGE: i32 = 20;
pub const MAX_PAGE: i32 = 100;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Page<Key> {
    pub size: usize,
    pub after: Option<Key>,
}

impl<Key: DeserializeOwned> Page<Key> {
    pub fn new(first: Option<i32>, after: Option<String>) -> Result<Self> {
        let size = first.unwrap_or(DEFAULT_PAGE);
        if !(0..=MAX_PAGE).contains(&size) {
            return Err(Error::BadRequest(format!(
                "`first` goes from 0 to {MAX_PAGE}, not {size}. Page with `after`."
            )));
        }
        let decode = |cursor: String| {
            let key = URL_SAFE_NO_PAD.decode(cursor).ok().and_then(|json| serde_json::from_slice(&json).ok());
            key.ok_or_else(|| Error::BadRequest("`after` must be a cursor that this list gave out.".into()))
        };
        Ok(Self { size: size as usize, after: after.map(decode).transpose()? })
    }
}

impl<Key> Page<Key> {
    /// One more than the page holds, which tells whether another page follows.
    pub fn limit(&self) -> i64 {
        self.size as i64 + 1
    }
}

pub fn cursor(key: &impl Serialize) -> Result<String> {
    Ok(URL_SAFE_NO_PAD.encode(serde_json::to_vec(key)?))
}
