//! Sales per interval. The purchase path writes nothing for them: `recorder` sums the order events after they commit,
//! and adds the rejections that each node counts in memory. `query` reads the sums.

mod query;
mod recorder;

pub use self::query::{MAX_POINTS, SalesPoint, SeriesWindow, load_series};
pub use self::recorder::SalesRecorder;
