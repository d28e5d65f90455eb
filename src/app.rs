//! The composition root: constructs a node's long-lived services.

use std::net::SocketAddr;
use std::sync::Arc;

use sqlx::PgPool;

use crate::campaign;
use crate::event::webhook::Receiver;
use crate::import::link::Links;
use crate::listing::{SearchIndexCache, TagCountCache};
use crate::lottery::draw::DrawService;
use crate::order::{OrderService, OrderUpdates};
use crate::platform::Platform;
use crate::platform::config::Config;
use crate::platform::rate_limiter::RateLimiter;
use crate::platform::type_map::TypeMap;
use crate::pricing::PriceCache;
use crate::promotion::live::LiveStock;
use crate::raffle::{BeaconClient, EntryService};
use crate::report::series::SalesRecorder;

pub struct App {
    pub platform: Arc<Platform>,
    pub live: Arc<LiveStock>,
    pub orders: OrderService,
    pub order_updates: Arc<OrderUpdates>,
    pub draws: DrawService,
    pub sales: SalesRecorder,
    pub raffle_entries: EntryService,
    pub beacon: Option<BeaconClient>,
    pub links: Links,
    pub rate_limiter: RateLimiter,
    pub prices: PriceCache,
    pub search_indexes: SearchIndexCache,
    pub tag_counts: TagCountCache,
    /// The state of the node-wide dataloaders: batch queues and snapshots.
    pub loaders: TypeMap,
    pub receiver: Option<Receiver>,
}

impl App {
    pub async fn start(config: &Config, address: SocketAddr) -> anyhow::Result<Arc<Self>> {
        let receiver = Receiver::new(&config.webhook)?;
        let platform = Platform::connect(&config.store).await?;
        let rescheduling = campaign::apply_zone_data(&platform).await;
        rescheduling.map_err(|error| anyhow::Error::from(error).context("cannot apply the time zone data"))?;
        let links = Links::load(&platform.database.reads, config.public_url.as_ref(), address).await?;
        let live = LiveStock::start(platform.clone());
        let draws = DrawService::start(platform.clone());
        let orders =
            OrderService::start(platform.clone(), live.clone(), draws.get_payment_listener(), config.max_lapsed_holds);
        let prices = PriceCache::new(platform.clone(), live.clone());
        let rate_limiter = RateLimiter::new(&config.limits);
        let order_updates = OrderUpdates::start(platform.clone());
        Ok(Arc::new(Self {
            raffle_entries: EntryService::start(platform.clone()),
            beacon: BeaconClient::new(&config.store.beacon)?,
            order_updates,
            rate_limiter,
            platform,
            live,
            orders,
            draws,
            prices,
            search_indexes: SearchIndexCache::new()?,
            tag_counts: TagCountCache::default(),
            receiver,
            sales: SalesRecorder::default(),
            links,
            loaders: TypeMap::default(),
        }))
    }

    pub fn reads(&self) -> &PgPool {
        &self.platform.database.reads
    }
}
