//! Doorbuster through its public API: real server processes on real Postgres and Redis.
//! One binary holds every module, so that the suite links once and shares one Postgres.

mod access;
mod activities;
mod applications;
mod availability;
mod availability_lists;
mod availability_model;
mod catalogue;
mod clients;
mod controls;
mod examples;
mod feed;
mod holds;
mod host_shop;
mod identity_provider;
mod imports;
mod limits;
mod live_stock;
mod local_servers;
mod lottery;
mod orders;
mod outages;
mod playground;
mod prices;
mod protocol;
mod quotes;
mod races;
mod reading;
mod rehearsal;
mod reports;
mod repository;
mod settings;
mod support;
mod timeline;
mod waitlist;
mod webhooks;
