//! Doorbuster: a flash-sale and campaign engine. `docs/architecture.md` maps the code.

pub mod activity;
pub mod app;
pub mod application;
pub mod audience;
pub mod availability;
pub mod campaign;
pub mod cart;
pub mod catalog;
pub mod cli;
pub mod control;
pub mod erasure;
pub mod event;
pub mod export;
pub mod graphql;
pub mod import;
pub mod listing;
pub mod local;
pub mod lottery;
pub mod order;
pub mod platform;
pub mod pricing;
pub mod promotion;
pub mod raffle;
pub mod report;
pub mod server;
pub mod worker;
