//! A drand randomness beacon of the scheme `bls-unchained-g1-rfc9380`: its settings, round times and signatures.

use std::fmt;
use std::str::FromStr;

use blst::BLST_ERROR;
use blst::min_sig::{PublicKey, Signature};
use chrono::TimeDelta;
use clap::Args;
use hex::FromHex;
use sha2::{Digest, Sha256};

use super::clock::Time;

/// The domain separation tag with which the scheme hashes a message to G1.
pub const SIGNATURE_DOMAIN: &[u8] = b"BLS_SIG_BLS12381G1_XMD:SHA-256_SSWU_RO_NUL_";

/// The League of Entropy's chain 52db9ba70e0cc0f6eaf7803dd07447a1f5477735fd3f661792ba94600c84e971.
const QUICKNET: &str = "83cf0f2896adee7eb8b5f01fcad3912212c437e0073e911fb90022d3e760183c8c4b450b6a0a6c3ac6a5776a2d106451\
                        0d1fec758c921cc22b0e17e63aaf4bcb5ed66304de9cf809bd274ca73bab4af5a6e9c76a4bc09e76eae8991ef5ece45a\
                        :1692803367:3";

/// A compressed point of G1. A round has exactly one.
pub type BeaconSignature = [u8; 48];

#[derive(Args, Clone)]
pub struct BeaconConfig {
    /// The drand chain that new raffles use: quicknet, or PUBLIC_KEY:GENESIS_TIME:PERIOD; without it, a committed seed
    #[arg(long, env = "DOORBUSTER_BEACON_CHAIN")]
    pub beacon_chain: Option<BeaconChain>,

    /// That chain's address on a drand HTTP relay; without it, the service submits each round
    #[arg(long, env = "DOORBUSTER_BEACON_URL", hide_env_values = true, requires = "beacon_chain", value_parser = parse_url)]
    pub beacon_url: Option<reqwest::Url>,
}

fn parse_url(text: &str) -> Result<reqwest::Url, &'static str> {
    let url = reqwest::Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("DOORBUSTER_BEACON_URL must be an http or https URL, to which /public/ROUND is appended")
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BeaconChain {
    /// A compressed point of G2.
    pub public_key: [u8; 96],
    /// The time of round 1.
    pub genesis_at: Time,
    pub period_seconds: u16,
}

impl BeaconChain {
    /// Returns the first round that is published at `time` or later.
    pub fn get_first_round_from(&self, time: Time) -> u64 {
        let elapsed_seconds = (time - self.genesis_at + TimeDelta::nanoseconds(999_999_999)).num_seconds();
        elapsed_seconds.max(0).unsigned_abs().div_ceil(self.period_seconds.into()) + 1
    }

    /// `round` comes from [`Self::get_first_round_from`].
    pub fn get_round_time(&self, round: u64) -> Time {
        self.genesis_at + TimeDelta::seconds((round - 1).cast_signed() * i64::from(self.period_seconds))
    }

    pub fn verify_signature(&self, round: u64, signature: &BeaconSignature) -> bool {
        let (Ok(key), Ok(signature)) = (PublicKey::uncompress(&self.public_key), Signature::uncompress(signature))
        else {
            return false;
        };
        signature.verify(true, &hash_round(round), SIGNATURE_DOMAIN, &[], &key, true) == BLST_ERROR::BLST_SUCCESS
    }
}

/// Returns the message that a chain signs for `round`.
pub fn hash_round(round: u64) -> [u8; 32] {
    Sha256::digest(round.to_be_bytes()).into()
}

/// Returns a round's `randomness`.
pub fn derive_randomness(signature: &BeaconSignature) -> [u8; 32] {
    Sha256::digest(signature).into()
}

pub fn parse_signature(text: &str) -> Result<BeaconSignature, String> {
    FromHex::from_hex(text).map_err(|error| format!("A signature is 96 hexadecimal digits: {error}."))
}

impl FromStr for BeaconChain {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts: Vec<&str> = if text == "quicknet" { QUICKNET } else { text }.split(':').collect();
        let [key, genesis, period] = parts[..] else {
            return Err("a beacon chain is `quicknet`, or PUBLIC_KEY:GENESIS_TIME:PERIOD from its /info".into());
        };
        let public_key = <[u8; 96]>::from_hex(key).ok().filter(|key| PublicKey::uncompress(key).is_ok()).ok_or(
            "PUBLIC_KEY must be a point of G2 in 192 hexadecimal digits; only bls-unchained-g1-rfc9380 is supported",
        )?;
        let genesis_at = (genesis.parse::<u32>().ok().and_then(|seconds| Time::from_timestamp_secs(seconds.into())))
            .ok_or_else(|| format!("GENESIS_TIME must be seconds since 1970, not {genesis:?}"))?;
        let period_seconds = (period.parse().ok().filter(|seconds| *seconds > 0))
            .ok_or_else(|| format!("PERIOD must be 1 to 65535 seconds, not {period:?}"))?;
        Ok(Self { public_key, genesis_at, period_seconds })
    }
}

impl fmt::Display for BeaconChain {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}:{}", hex::encode(self.public_key), self.genesis_at.timestamp(), self.period_seconds)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Rounds that quicknet has published: the number, the signature and the randomness.
    const PUBLISHED_ROUNDS: [(u64, &str, &str); 2] = [
        (
            123,
            "b75c69d0b72a5d906e854e808ba7e2accb1542ac355ae486d591aa9d43765482e26cd02df835d3546d23c4b13e0dfc92",
            "fb8f7bc29bf24db51871ec8c79f3a1e4bd0557bc0dfcee9ed1d924e69d1c60dc",
        ),
        (
            1000,
            "b44679b9a59af2ec876b1a6b1ad52ea9b1615fc3982b19576350f93447cb1125e342b73a8dd2bacbe47e4b6b63ed5e39",
            "fe290beca10872ef2fb164d2aa4442de4566183ec51c56ff3cd603d930e54fdd",
        ),
    ];

    #[test]
    fn published_signatures_verify_only_for_their_own_round() {
        let chain: BeaconChain = "quicknet".parse().unwrap();
        for (round, signature, randomness) in PUBLISHED_ROUNDS {
            let mut signature = parse_signature(signature).unwrap();

            assert!(chain.verify_signature(round, &signature));
            assert_eq!(hex::encode(derive_randomness(&signature)), randomness);
            assert!(!chain.verify_signature(round + 1, &signature));
            // The sign bit: still a point of the group.
            signature[0] ^= 0x20;
            assert!(!chain.verify_signature(round, &signature));
        }
        let mut identity_point = [0; 48];
        identity_point[0] = 0xc0;
        assert!(!chain.verify_signature(123, &identity_point));
    }

    #[test]
    fn round_one_is_at_genesis_and_no_round_is_chosen_before_its_time() {
        let chain: BeaconChain = "quicknet".parse().unwrap();
        let get_round = |elapsed_ms| chain.get_first_round_from(chain.genesis_at + TimeDelta::milliseconds(elapsed_ms));

        assert_eq!([-5_000, 0, 1, 3_000, 3_001].map(get_round), [1, 1, 2, 2, 3]);
        assert_eq!(chain.get_round_time(123).timestamp(), 1_692_803_367 + 122 * 3);
    }

    #[test]
    fn a_chain_round_trips_through_text_and_malformed_ones_are_rejected() {
        assert_eq!("quicknet".parse::<BeaconChain>().unwrap().to_string(), QUICKNET);
        for text in ["", "mainnet", "00:1:3", &QUICKNET.replace(":3", ":0"), &QUICKNET.replace(":16", ":-16")] {
            assert!(text.parse::<BeaconChain>().is_err(), "{text}");
        }
    }
}
