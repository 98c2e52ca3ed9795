//! What a request costs.

use kernel::model::Usage;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// US dollars per million tokens.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Prices {
    input: Amount,
    output: Amount,
    /// Unless set, the price of input.
    cache_read: Option<Amount>,
    /// Unless set, the price of input.
    cache_write: Option<Amount>,
    off_peak: Option<OffPeak>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct OffPeak {
    /// Multiplies every price outside the peaks.
    factor: Amount,
    /// The hours `[from, until]` of Monday to Friday that cost the full price.
    weekday_peaks_utc: Vec<[u64; 2]>,
}

/// Never negative, or spending would refill a budget.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
struct Amount(f64);

impl TryFrom<f64> for Amount {
    type Error = &'static str;

    fn try_from(amount: f64) -> Result<Self, Self::Error> {
        if amount >= 0.0 { Ok(Self(amount)) } else { Err("it must not be negative") }
    }
}

impl Prices {
    /// `time` is in milliseconds since the Unix epoch.
    pub fn cost(&self, usage: &Usage, time: u64) -> f64 {
        let lines = [
            (usage.input_tokens, self.input),
            (usage.output_tokens, self.output),
            (usage.cache_read_tokens, self.cache_read.unwrap_or(self.input)),
            (usage.cache_write_tokens, self.cache_write.unwrap_or(self.input)),
        ];
        let full: f64 = lines.iter().map(|&(tokens, price)| tokens as f64 * price.0 / 1e6).sum();
        full * self.off_peak.as_ref().map_or(1.0, |off_peak| off_peak.factor_at(time))
    }
}

impl OffPeak {
    fn factor_at(&self, time: u64) -> f64 {
        let hours = time / 3_600_000;
        // The epoch was a Thursday.
        let is_weekday = (hours / 24 + 3) % 7 < 5;
        let is_now = |&[from, until]: &[u64; 2]| (from..until).contains(&(hours % 24));
        if is_weekday && self.weekday_peaks_utc.iter().any(is_now) { 1.0 } else { self.factor.0 }
    }
}

#[cfg(test)]
mod tests {
    use std::time::UNIX_EPOCH;

    use super::*;
    use crate::settings::{CATALOG, DEEPSEEK};

    #[test]
    fn deepseek_costs_half_outside_weekday_peaks() {
        let prices = CATALOG[DEEPSEEK].fact("deepseek-v4-flash", |entry| entry.prices.as_ref());
        let million = 1_000_000;
        let usage = Usage {
            input_tokens: million,
            cache_read_tokens: million,
            output_tokens: million,
            ..Usage::default()
        };
        for (date, dollars) in [
            ("Mon, 04 Jan 2027 00:59:59 GMT", 0.753),
            ("Mon, 04 Jan 2027 01:00:00 GMT", 1.506),
            ("Mon, 04 Jan 2027 04:00:00 GMT", 0.753),
            ("Fri, 08 Jan 2027 09:59:59 GMT", 1.506),
            ("Sat, 09 Jan 2027 07:00:00 GMT", 0.753),
            ("Sun, 10 Jan 2027 07:00:00 GMT", 0.753),
        ] {
            let time = httpdate::parse_http_date(date).unwrap().duration_since(UNIX_EPOCH).unwrap();
            let cost = prices.unwrap().cost(&usage, time.as_millis() as u64);
            assert!((cost - dollars).abs() < 1e-9, "{cost} on {date}");
        }
    }
}
