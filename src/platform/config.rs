//! Settings. Each is an environment variable and a flag.

use std::net::SocketAddr;
use std::path::PathBuf;

use chrono::TimeDelta;
use clap::Args;

use super::beacon::BeaconConfig;
use super::money::Currency;
use super::time_zone::TimeZone;

/// Everything that `serve` needs.
#[derive(Args, Clone)]
pub struct Config {
    #[command(flatten)]
    pub store: StoreConfig,

    #[command(flatten)]
    pub tokens: TokenConfig,

    #[command(flatten)]
    pub webhook: WebhookConfig,

    #[command(flatten)]
    pub http: HttpConfig,

    #[command(flatten)]
    pub limits: LimitConfig,

    /// Address to serve on
    #[arg(long, env = "DOORBUSTER_LISTEN", value_name = "DOORBUSTER_LISTEN", default_value = "127.0.0.1:8000")]
    pub listen: SocketAddr,

    /// Where users reach this server, if not at that address; download links start with it
    #[arg(long, env = "DOORBUSTER_PUBLIC_URL")]
    pub public_url: Option<reqwest::Url>,

    /// Holds on one product that a shopper may cancel or let expire, after which they get no more
    #[arg(long, env = "DOORBUSTER_MAX_LAPSED_HOLDS", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    pub max_lapsed_holds: u32,

    /// Seconds from the end of one full sync of the availability lists to the start of the next
    #[arg(long, env = "DOORBUSTER_AVAILABILITY_SYNC_SECONDS", default_value_t = 3_600, value_parser = clap::value_parser!(u32).range(1..))]
    pub availability_sync_seconds: u32,
}

/// How a node fits in with browsers, caches, load balancers and monitoring.
#[derive(Args, Clone)]
pub struct HttpConfig {
    /// Sites whose pages may call the API, such as https://shop.example, with commas between; or *
    #[arg(long, env = "DOORBUSTER_CORS_ORIGINS", value_delimiter = ',', value_parser = origin)]
    pub cors_origins: Vec<String>,

    /// Seconds for which a CDN may serve a public GET answer, though never past a start or an end
    #[arg(long, env = "DOORBUSTER_CDN_SECONDS", default_value_t = 1)]
    pub cdn_seconds: u32,

    /// Seconds for which a node serves on after SIGTERM, while /readyz fails
    #[arg(long, env = "DOORBUSTER_DRAIN_SECONDS", default_value_t = 5)]
    pub drain_seconds: u32,

    /// Seconds after which an idle HTTP connection is closed; keep it above the load balancer's idle timeout
    #[arg(long, env = "DOORBUSTER_IDLE_TIMEOUT_SECONDS", default_value_t = 75, value_parser = clap::value_parser!(u32).range(1..))]
    pub idle_timeout_seconds: u32,

    /// Manifest files, with commas between, of the only documents that shoppers and anonymous callers may run
    #[arg(long, env = "DOORBUSTER_TRUSTED_DOCUMENTS", value_delimiter = ',')]
    pub trusted_documents: Vec<PathBuf>,

    /// Address to serve Prometheus metrics on; keep it private
    #[arg(long, env = "DOORBUSTER_METRICS_LISTEN")]
    pub metrics_listen: Option<SocketAddr>,
}

/// What one node takes on.
#[derive(Args, Clone)]
pub struct LimitConfig {
    /// Open connections, WebSockets among them
    #[arg(long, env = "DOORBUSTER_MAX_CONNECTIONS", default_value_t = 20_000, value_parser = clap::value_parser!(u32).range(1..))]
    pub max_connections: u32,

    /// Mutations under way at once; as many queries again, and as many of the staff's operations
    #[arg(long, env = "DOORBUSTER_MAX_IN_FLIGHT", default_value_t = 2_048, value_parser = clap::value_parser!(u32).range(1..))]
    pub max_in_flight: u32,

    /// Orders, draws and waitlist joins that a shopper may attempt in a burst
    #[arg(long, env = "DOORBUSTER_ATTEMPT_BURST", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    pub attempt_burst: u32,

    /// The attempts that a shopper gets back each second
    #[arg(long, env = "DOORBUSTER_ATTEMPTS_PER_SECOND", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    pub attempts_per_second: u32,
}

/// Where the data lives, and which shop it belongs to.
#[derive(Args, Clone)]
pub struct StoreConfig {
    #[command(flatten)]
    pub database: DatabaseConfig,

    /// Postgres connections for queries [default: 3 to 10, so that eight nodes fit in max_connections]
    #[arg(long, env = "DOORBUSTER_DATABASE_CONNECTIONS", value_parser = clap::value_parser!(u32).range(1..))]
    pub database_connections: Option<u32>,

    /// Redis or Valkey: redis://, rediss://, redis-cluster:// or redis-sentinel://
    #[arg(long, env = "REDIS_URL", hide_env_values = true)]
    pub redis_url: String,

    /// The shop's IANA time zone, such as Asia/Shanghai
    #[arg(long, env = "DOORBUSTER_TIME_ZONE", value_name = "DOORBUSTER_TIME_ZONE", value_parser = time_zone)]
    pub time_zone: TimeZone,

    /// The shop's ISO 4217 currency, such as CNY; it cannot change later
    #[arg(long, env = "DOORBUSTER_CURRENCY", value_name = "DOORBUSTER_CURRENCY")]
    pub currency: Currency,

    /// Seconds added to the business clock, to rehearse a sale on a database of its own
    #[arg(long, env = "DOORBUSTER_CLOCK_OFFSET", allow_hyphen_values = true, value_parser = clock_offset)]
    pub clock_offset: Option<TimeDelta>,

    #[command(flatten)]
    pub beacon: BeaconConfig,
}

#[derive(Args, Clone)]
pub struct DatabaseConfig {
    /// Postgres 15 or later: postgres://user:password@host/database
    #[arg(long, env = "DATABASE_URL", hide_env_values = true)]
    pub database_url: String,
}

#[derive(Args, Clone)]
pub struct TokenConfig {
    /// Secret of the host's HS256 tokens, 32 bytes or more
    #[arg(
        long,
        env = "DOORBUSTER_JWT_SECRET",
        value_name = "DOORBUSTER_JWT_SECRET",
        hide_env_values = true,
        required_unless_present = "jwks_url"
    )]
    pub jwt_secret: Option<String>,

    /// Where an identity provider publishes the keys of its tokens
    #[arg(long, env = "DOORBUSTER_JWKS_URL", requires_all = ["jwt_issuer", "jwt_audience"])]
    pub jwks_url: Option<reqwest::Url>,

    /// The `iss` that tokens must carry
    #[arg(long, env = "DOORBUSTER_JWT_ISSUER")]
    pub jwt_issuer: Option<String>,

    /// The audience that tokens must carry, or several with commas between
    #[arg(long, env = "DOORBUSTER_JWT_AUDIENCE")]
    pub jwt_audience: Option<String>,

    /// The claim that holds the audience: client_id for Cognito's access tokens, azp for Clerk
    #[arg(long, env = "DOORBUSTER_JWT_AUDIENCE_CLAIM", default_value = "aud")]
    pub jwt_audience_claim: String,

    /// The claim that names the caller: a name, or a JSON pointer such as /user/id
    #[arg(long, env = "DOORBUSTER_JWT_SUBJECT_CLAIM", default_value = "sub")]
    pub jwt_subject_claim: String,

    /// The claim that holds the role, or a list of roles
    #[arg(long, env = "DOORBUSTER_JWT_ROLE_CLAIM", default_value = "role")]
    pub jwt_role_claim: String,

    /// The claim that holds a seller's id
    #[arg(long, env = "DOORBUSTER_JWT_SELLER_CLAIM", default_value = "seller_id")]
    pub jwt_seller_claim: String,

    /// The claim that holds a shopper's attributes, an object, for audience trees
    #[arg(long, env = "DOORBUSTER_JWT_ATTRIBUTES_CLAIM", default_value = "attributes")]
    pub jwt_attributes_claim: String,

    /// The claim that identifies a person across accounts, such as a hashed phone number, for raffles
    #[arg(long, env = "DOORBUSTER_JWT_IDENTITY_CLAIM", default_value = "identity")]
    pub jwt_identity_claim: String,
}

#[derive(Args, Clone)]
pub struct WebhookConfig {
    /// Where to post events
    #[arg(long, env = "DOORBUSTER_WEBHOOK_URL", hide_env_values = true, requires = "webhook_secret")]
    pub webhook_url: Option<reqwest::Url>,

    /// The whsec_ secret that signs them; during a rotation, both with a comma between
    #[arg(long, env = "DOORBUSTER_WEBHOOK_SECRET", hide_env_values = true, value_delimiter = ',')]
    pub webhook_secret: Vec<String>,

    /// Deliveries under way at once; above 1 they can arrive out of order
    #[arg(long, env = "DOORBUSTER_WEBHOOK_CONCURRENCY", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=32))]
    pub webhook_concurrency: u8,

    /// Maximum size of a delivery's body in bytes; it is halved when the receiver responds with 413
    #[arg(long, env = "DOORBUSTER_WEBHOOK_MAX_BYTES", default_value_t = 64_000, value_parser = clap::value_parser!(u32).range(1_000..=10_000_000))]
    pub webhook_max_bytes: u32,
}

/// As a browser would send it.
fn origin(text: &str) -> Result<String, &'static str> {
    match (text.trim(), reqwest::Url::parse(text)) {
        (text @ ("" | "*"), _) => Ok(text.into()),
        (_, Ok(url)) if url.has_host() && matches!(url.path(), "" | "/") && !text.contains(['*', '?', '#', '@']) => {
            Ok(url.as_str().trim_end_matches('/').into())
        }
        _ => Err("DOORBUSTER_CORS_ORIGINS takes origins without a path, such as https://shop.example, or * alone"),
    }
}

fn time_zone(name: &str) -> Result<TimeZone, &'static str> {
    name.parse().map_err(|_| "DOORBUSTER_TIME_ZONE must be an IANA time zone, such as Asia/Shanghai")
}

fn clock_offset(text: &str) -> Result<TimeDelta, &'static str> {
    const CENTURY: f64 = 100.0 * 366.0 * 86_400.0;
    match text.parse::<f64>() {
        Ok(seconds) if seconds.abs() <= CENTURY => Ok(TimeDelta::microseconds((seconds * 1e6) as i64)),
        _ => Err("DOORBUSTER_CLOCK_OFFSET must be a number of seconds, within a century"),
    }
}
