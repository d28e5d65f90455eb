//! The timeouts and planner settings of each workload.

/// Dropping a future does not cancel its statement, so Postgres has to enforce the timeouts.
#[derive(Clone, Copy)]
pub(super) struct Settings {
    pub application_name: &'static str,
    statement_timeout: &'static str,
    lock_timeout: &'static str,
    idle_in_transaction_timeout: &'static str,
    plan_cache_mode: &'static str,
}

impl Settings {
    /// The best index depends on a statement's filters and on tables that grow in bursts, so plans are not cached.
    pub const READS: Self = Self {
        application_name: "doorbuster",
        statement_timeout: "10s",
        lock_timeout: "10s",
        idle_in_transaction_timeout: "10s",
        plan_cache_mode: "force_custom_plan",
    };

    /// A blocked mutation releases its connection early, and is retried.
    pub const MUTATIONS: Self = Self { statement_timeout: "30s", lock_timeout: "200ms", ..Self::READS };

    pub const WRITERS: Self = Self {
        application_name: "doorbuster-writer",
        statement_timeout: "5s",
        lock_timeout: "5s",
        idle_in_transaction_timeout: "5s",
        plan_cache_mode: "force_generic_plan",
    };

    /// A blocked background step releases its connection early, and is retried.
    pub const JOBS: Self = Self {
        application_name: "doorbuster-jobs",
        statement_timeout: "300s",
        lock_timeout: "500ms",
        idle_in_transaction_timeout: "5s",
        ..Self::READS
    };

    pub const BULK: Self = Self {
        application_name: "doorbuster-bulk",
        lock_timeout: "300s",
        idle_in_transaction_timeout: "300s",
        ..Self::JOBS
    };

    pub const MONITOR: Self = Self { application_name: "doorbuster-monitor", statement_timeout: "2s", ..Self::READS };

    /// No node ends a migrating node's transactions, so the idle timeout alone bounds a freeze.
    pub const MIGRATIONS: Self = Self {
        application_name: "doorbuster-migration",
        statement_timeout: "0",
        lock_timeout: "0",
        idle_in_transaction_timeout: "4s",
        ..Self::READS
    };

    pub fn to_parameters(self) -> [(&'static str, &'static str); 7] {
        [
            ("statement_timeout", self.statement_timeout),
            ("lock_timeout", self.lock_timeout),
            ("idle_in_transaction_session_timeout", self.idle_in_transaction_timeout),
            ("plan_cache_mode", self.plan_cache_mode),
            ("jit", "off"),
            // At the default cost, a lookup of a few thousand keys scans a table of a million rows.
            ("random_page_cost", "1"),
            ("client_min_messages", "warning"),
        ]
    }

    pub fn to_set_local_statements(self) -> String {
        self.to_parameters().map(|(name, value)| format!("SET LOCAL {name} = '{value}';")).concat()
    }
}
