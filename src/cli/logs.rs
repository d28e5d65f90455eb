//! Installs the `tracing` subscriber: the log on standard error, and the optional export of spans.

use std::io::{IsTerminal, stderr};

use clap::ValueEnum;
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::Level;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, fmt};

use crate::platform::trace;

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

pub fn install_subscriber(format: Format, provider: Option<&SdkTracerProvider>) -> anyhow::Result<()> {
    let mut level_filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "warn,doorbuster=info".into());
    if provider.is_some() {
        level_filter = level_filter.add_directive(trace::FILTER_DIRECTIVE.parse()?);
    }
    // Below `info`, libraries log the data that passes through them, including tokens and passwords.
    let secret_filter = filter_fn(|event| *event.level() <= Level::INFO || event.target().starts_with("doorbuster"));
    let log_layer = fmt::layer().with_writer(stderr);
    let log_layer = match format {
        Format::Text => log_layer.with_ansi(stderr().is_terminal()).boxed(),
        Format::Json => log_layer.json().flatten_event(true).with_current_span(false).boxed(),
    };
    let export_layer = provider.map(|provider| {
        tracing_opentelemetry::layer()
            .with_tracer(provider.tracer("doorbuster"))
            .with_context_activation(false)
            .with_location(false)
            .with_target(false)
            .with_threads(false)
            .with_tracked_inactivity(false)
    });
    tracing_subscriber::registry().with(log_layer).with(export_layer).with(secret_filter).with(level_filter).init();
    Ok(())
}
