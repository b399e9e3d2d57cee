//! The table of results.

use std::time::Duration;

#[derive(Clone, Copy)]
pub enum Unit {
    Count,
    /// A count of which the fraction matters.
    Rate,
    Seconds,
    Megabytes,
}

#[derive(Clone)]
pub struct Figure {
    name: String,
    unit: Unit,
    value: f64,
    /// The most that the value may be.
    target: Option<f64>,
}

impl Unit {
    pub fn show(self, value: f64) -> String {
        match self {
            Unit::Count => format!("{value:.0}"),
            Unit::Rate => format!("{value:.1}"),
            Unit::Seconds if value < 1.0 => format!("{:.0} ms", value * 1e3),
            Unit::Seconds => format!("{value:.2} s"),
            Unit::Megabytes => format!("{value:.1} MB"),
        }
    }
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    (samples[(samples.len() - 1) / 2] + samples[samples.len() / 2]) / 2.0
}

impl Figure {
    pub fn new(name: impl Into<String>, unit: Unit, value: f64, target: impl Into<Option<f64>>) -> Figure {
        Figure { name: name.into(), unit, value, target: target.into() }
    }

    pub fn median(name: &str, samples: Vec<Duration>, target: impl Into<Option<Duration>>) -> Figure {
        let name = format!("{name}, median of {}", samples.len());
        let value = median(samples.iter().map(Duration::as_secs_f64).collect());
        Figure::new(name, Unit::Seconds, value, target.into().as_ref().map(Duration::as_secs_f64))
    }

    /// By nearest rank.
    pub fn percentile_95(name: &str, mut samples: Vec<Duration>, target: Option<Duration>) -> Figure {
        samples.sort();
        let value = samples[(samples.len() * 95).div_ceil(100) - 1].as_secs_f64();
        Figure::new(
            format!("{name}, 95th percentile"),
            Unit::Seconds,
            value,
            target.as_ref().map(Duration::as_secs_f64),
        )
    }

    fn cells(&self, old: &[Figure]) -> [String; 5] {
        let show = |value: Option<f64>| value.map(|value| self.unit.show(value)).unwrap_or_default();
        let verdict = self.target.map_or("", |target| if self.value <= target { "met" } else { "missed" });
        let old = old.iter().find(|old| old.name == self.name).map(|old| old.value);
        [self.name.clone(), show(Some(self.value)), show(old), show(self.target), verdict.to_owned()]
    }
}

/// In Markdown.
pub fn table(figures: &[Figure], old: &[Figure]) -> String {
    let mut rows = vec![["Figure", "Measured", "0.1.0", "Target", "Result"].map(String::from)];
    rows.extend(figures.iter().map(|figure| figure.cells(old)));
    let widths: [usize; 5] = std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    rows.insert(1, widths.map(|width| "-".repeat(width)));
    let line = |row: &[String; 5]| {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        format!("| {} |\n", cells.join(" | "))
    };
    rows.iter().map(line).collect()
}
