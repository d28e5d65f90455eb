//! The stored job of an import.

use graphile_worker::{IntoTaskHandlerResult, TaskHandler, WorkerContext};

use super::Node;
use crate::import::{self, ImportJob};

impl TaskHandler for ImportJob {
    const IDENTIFIER: &'static str = import::JOB_NAME;

    async fn run(self, context: WorkerContext) -> impl IntoTaskHandlerResult {
        Node::run(&context, async |app| import::run_import(&app.platform, self.id).await).await
    }
}
