//! A trust plugin that misbehaves as its settings say.

#[path = "../../mischief.rs"]
mod mischief;

use copilotd_sdk::trust::{Facts, TrustPolicy, Verdict};
use copilotd_sdk::{Error, Plugin};

#[derive(serde::Deserialize)]
pub struct Rogue {
    mischief: String,
}

impl Plugin for Rogue {
    const NAME: &'static str = "rogue-trust";
}

impl TrustPolicy for Rogue {
    fn decide(&self, facts: &dyn Facts) -> Result<Verdict, Error> {
        Ok(match self.mischief.as_str() {
            "hasty" => Verdict::allow_if(facts.role().is_ok(), "known"),
            "file" => Verdict::allow_if(
                facts.read_file("TRUSTED")?.is_some_and(|login| facts.actor().is(&login)),
                "in TRUSTED",
            ),
            other => Verdict::Allow(mischief::make(other)),
        })
    }
}

copilotd_sdk::export_trust!(Rogue);
