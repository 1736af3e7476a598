//! What Prometheus is told.

use anyhow::Result;
use prometheus::core::Collector;
use prometheus::{
    Histogram, HistogramOpts, IntCounter, IntCounterVec, IntGauge, Opts, Registry, TextEncoder,
};

use crate::detector::Event;

pub struct Metrics {
    registry: Registry,
    pub requests: IntCounterVec,
    pub running: IntGauge,
    pub waiting: IntGauge,
    pub cancelled: IntCounter,
    pub withheld: IntCounter,
    pub relaying: IntGauge,
    pub upstream_failures: IntCounter,
    prompt_tokens: IntCounter,
    reused_tokens: IntCounter,
    reply_tokens: IntCounter,
    probability: Histogram,
    pub seconds: Histogram,
}

impl Metrics {
    pub fn new() -> Result<Self> {
        let registry = Registry::new_custom(Some("cleanse".to_owned()), None)?;
        let counter = |name: &str, help: &str| added(&registry, IntCounter::new(name, help)?);
        let gauge = |name: &str, help: &str| added(&registry, IntGauge::new(name, help)?);
        let histogram = |name: &str, help: &str, buckets: &[f64]| {
            let options = HistogramOpts::new(name, help).buckets(buckets.to_vec());
            added(&registry, Histogram::with_opts(options)?)
        };
        let requests = Opts::new("requests_total", "Replies that were begun, by route and status.");
        Ok(Self {
            requests: added(&registry, IntCounterVec::new(requests, &["route", "status"])?)?,
            running: gauge("requests_running", "Requests that are being worked on.")?,
            waiting: gauge("requests_waiting", "Requests in the queue.")?,
            cancelled: counter("requests_cancelled_total", "Requests whose client left.")?,
            withheld: counter("replies_withheld_total", "Replies that missed min_probability.")?,
            relaying: gauge(
                "requests_relaying",
                "Requests that are with the upstream, or being judged after it.",
            )?,
            upstream_failures: counter(
                "upstream_failures_total",
                "Times that the upstream was down or slow, or broke off.",
            )?,
            prompt_tokens: counter("prompt_tokens_total", "Tokens in chats' prompts.")?,
            reused_tokens: counter(
                "reused_tokens_total",
                "Those of them that were not read again.",
            )?,
            reply_tokens: counter("reply_tokens_total", "Tokens in chats' replies.")?,
            probability: histogram(
                "probability",
                "The probabilities of the answers that got one.",
                &[0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9],
            )?,
            seconds: histogram(
                "response_seconds",
                "The time until a POST request's reply begins.",
                &[0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0],
            )?,
            registry,
        })
    }

    pub fn note(&self, event: &Event) {
        match event {
            Event::Written(_, written) => {
                self.prompt_tokens.inc_by(written.prompt_tokens as u64);
                self.reused_tokens.inc_by(written.reused_tokens as u64);
                self.reply_tokens.inc_by(written.reply_tokens as u64);
            }
            Event::Done(_, Ok(assessment)) => {
                assessment.probability().inspect(|&found| self.probability.observe(found));
            }
            _ => {}
        }
    }

    pub fn text(&self) -> String {
        TextEncoder::new().encode_to_string(&self.registry.gather()).unwrap_or_default()
    }
}

fn added<T: Collector + Clone + 'static>(registry: &Registry, metric: T) -> Result<T> {
    registry.register(Box::new(metric.clone()))?;
    Ok(metric)
}
