//! Spending as commands and the dashboard show it.

use std::collections::BTreeMap;

use copilotd_core::{Measure, Spend};
use copilotd_store::Spending;
use serde::ser::{Serialize, SerializeMap, Serializer};

/// In JSON it has the keys of a budget.
#[derive(Clone, Copy)]
pub struct Spent(pub Spend);

impl Serialize for Spent {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        for measure in Measure::ALL {
            match measure {
                Measure::Runs | Measure::Tokens => map.serialize_entry(measure.key(), &self.0.of(measure))?,
                Measure::Minutes | Measure::PremiumRequests => {
                    map.serialize_entry(measure.key(), &self.0.amount(measure))?
                }
            }
        }
        map.end()
    }
}

impl Spent {
    pub fn rounded(self, measure: Measure) -> f64 {
        (self.0.amount(measure) * 100.0).round() / 100.0
    }

    /// `None` before the first run.
    pub fn in_words(self) -> Option<String> {
        let used = Measure::ALL.into_iter().filter(|measure| self.0.of(*measure) > 0);
        let parts: Vec<String> = used.map(|measure| format!("{} {}", measure.name(), self.rounded(measure))).collect();
        (!parts.is_empty()).then(|| parts.join(", "))
    }
}

pub fn by<K: Ord>(rows: &[Spending], key: impl Fn(&Spending) -> K) -> BTreeMap<K, Spend> {
    let mut sums = BTreeMap::new();
    for row in rows {
        sums.entry(key(row)).and_modify(|sum| *sum = *sum + row.spend).or_insert(row.spend);
    }
    sums
}
