//! Exports spans to an OpenTelemetry collector, over OTLP/HTTP.

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, ensure};
use opentelemetry::KeyValue;
use opentelemetry_otlp::WithExportConfig;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SdkTracerProvider, SpanData, SpanExporter};
use reqwest::Url;

const TRACES_PATH: &str = "/v1/traces";

/// The provider exports from a thread of its own, and drops spans while its bounded queue is full. It reads the standard
/// `OTEL_` variables for the sampler, the batch size, headers and resource attributes.
pub fn create_provider(endpoint: &str) -> anyhow::Result<SdkTracerProvider> {
    const INVALID_ENDPOINT: &str = "DOORBUSTER_OTLP_ENDPOINT must be the http or https URL of an OTLP/HTTP collector";
    let mut url = Url::parse(endpoint).context(INVALID_ENDPOINT)?;
    ensure!(["http", "https"].contains(&url.scheme()), INVALID_ENDPOINT);
    let path = [url.path().trim_end_matches('/').trim_end_matches(TRACES_PATH), TRACES_PATH].concat();
    url.set_path(&path);
    let exporter = opentelemetry_otlp::SpanExporter::builder().with_http().with_endpoint(url).build();
    let exporter = exporter.context("cannot export to DOORBUSTER_OTLP_ENDPOINT")?;

    let mut resource = Resource::builder().with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
    if std::env::var_os("OTEL_SERVICE_NAME").is_none() {
        resource = resource.with_service_name("doorbuster");
    }
    let exporter = LoggingExporter { exporter, is_failing: AtomicBool::new(false) };
    Ok(SdkTracerProvider::builder().with_resource(resource.build()).with_batch_exporter(exporter).build())
}

/// Logs the first of consecutive failures, which the SDK would discard.
#[derive(Debug)]
struct LoggingExporter {
    exporter: opentelemetry_otlp::SpanExporter,
    is_failing: AtomicBool,
}

impl SpanExporter for LoggingExporter {
    async fn export(&self, spans: Vec<SpanData>) -> OTelSdkResult {
        let result = self.exporter.export(spans).await;
        if !self.is_failing.swap(result.is_err(), Ordering::Relaxed)
            && let Err(error) = &result
        {
            tracing::warn!(%error, "cannot export spans to DOORBUSTER_OTLP_ENDPOINT; discarding them until it responds");
        }
        result
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.exporter.set_resource(resource);
    }
}
